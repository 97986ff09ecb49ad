"""Runs `csj` as a user does."""

import subprocess
import sys
from pathlib import Path

import torch
from torch import nn

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.models.r2d3d import R2D3D
from csj_ray.models.weights import Weights
from csj_ray.storage import Location

NETWORKS = {
    "small": (ModelConfig(10, 16), ClipConfig(size=56, short_side=64)),
    "R2D3D-18": (ModelConfig(), ClipConfig()),
}


def csj(*words: object, code: int = 0) -> None:
    command = [sys.executable, "-m", "csj_ray", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != code:
        sys.exit(f"csj {words[0]} failed:\n{done.stdout}{done.stderr}")


def write_classifier(network: str, folder: Path) -> Path:
    """For a command to load. Random weights take as long as trained ones."""
    model, clip = NETWORKS[network]
    backbone, file = R2D3D(model), folder / "encoder.safetensors"
    backbone(torch.randn(2, clip.frames, clip.size, clip.size, 3))  # for BatchNorm's statistics
    about = {"kind": "classifier", "classes": list("abcde"), "crops": 10}
    Weights.of(backbone, clip, nn.Linear(backbone.features, 5), **about).write(Location.of(file))
    return file
