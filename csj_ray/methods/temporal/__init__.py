"""Temporal stages on a frozen image model, and `adapt`, which keeps them only if they help."""
