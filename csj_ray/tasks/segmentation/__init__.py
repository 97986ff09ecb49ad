"""Temporal action segmentation, with an MS-TCN."""
