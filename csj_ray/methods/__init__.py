"""The ways to learn without labels, one to a folder."""
