"""Reads a dataset's folders and lists into a manifest."""
