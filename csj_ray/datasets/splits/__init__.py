"""Decides which videos are trained on, and which are scored."""
