"""The downstream tasks, one to a folder."""
