"""The frame cache, and its format."""
