"""Folders of numbered pictures, which are videos too."""
