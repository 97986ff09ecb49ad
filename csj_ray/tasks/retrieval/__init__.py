"""Nearest-neighbour retrieval of videos."""
