"""Backbones, and the files of their weights. They need only torch."""

ENCODER_FILE = "encoder.safetensors"  # in the folder of a node that trains a backbone
