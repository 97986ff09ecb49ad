"""Datasets of small images, and the frames of videos as such."""
