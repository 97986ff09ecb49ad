"""The checks of one device. Each runs in the process that has it, and gives plain values."""

import platform
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from csj_ray.config.csj import CsjConfig
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.training import Schedule
from csj_ray.doctor.workloads import Workload
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.methods.csj.task import CsjTask
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.batches import Arrays, collate
from csj_ray.training.device import prepare
from csj_ray.training.prefetch import on_device
from csj_ray.training.step import EagerPass, Stepper
from csj_ray.training.task import Batch
from csj_ray.training.trial import time_pass, try_compiling

STEPS, TOLERANCE = 3, 0.03  # of the loss; bf16 alone moves it by under a hundredth
CLIP = ClipConfig(frames=8, size=48)


def compare_with_cpu(where: str, precision: str, threads: int) -> dict[str, Any]:
    """A few steps of a small CSJ on the device, and in fp32 on the CPU."""
    device = torch.device(where)
    prepare(device, threads)
    ours, theirs = _losses(device, precision), _losses(torch.device("cpu"), "fp32")
    found: dict[str, Any] = {"machine": platform.node(), "name": "CPU"}
    found |= {"losses": ours, "cpu_losses": theirs}
    if device.type == "cuda":
        properties = torch.cuda.get_device_properties(device)
        found |= {"name": properties.name, "cuda": torch.version.cuda}
        found["memory_gb"] = round(properties.total_memory / 1e9)
    return found | {"agrees": bool(np.allclose(ours, theirs, rtol=TOLERANCE, atol=0))}


def eager_rate(where: str, precision: str, workload: Workload, arrays: Arrays) -> float:
    """Clips a second, forwards and backwards."""
    return len(arrays["clip"]) / time_pass(*_set_up(where, precision, workload, arrays))


def compiled_rate(where: str, precision: str, workload: Workload, arrays: Arrays) -> float | str:
    """Or what is wrong with the compiled pass."""
    _, trial = try_compiling(*_set_up(where, precision, workload, arrays), 0)
    return trial.fault or len(arrays["clip"]) / trial.compiled_seconds


def _set_up(
    where: str, precision: str, workload: Workload, arrays: Arrays
) -> tuple[EagerPass, Batch]:
    device = torch.device(where)
    torch.manual_seed(0)
    (batch,) = on_device([arrays], device)
    return EagerPass(workload.task(), device, precision), batch


def _losses(device: torch.device, precision: str) -> list[float]:
    # Dropout is off, since each device draws other masks.
    config, rng = replace(CsjConfig(), dropout=0), np.random.default_rng(0)
    clips = rng.integers(0, 256, (STEPS, 4, CLIP.frames, CLIP.size, CLIP.size, 3), np.uint8)
    micro_batches = [
        collate([make_jigsaw(clip, config, config.grid_of(CLIP), 0.5, rng) for clip in some])
        for some in clips
    ]
    torch.manual_seed(0)
    task = CsjTask(R2D3D(ModelConfig(10, 32)), config, CLIP)
    stepper = Stepper(task, Schedule(), STEPS, device, precision)
    return [
        stepper(step, [batch], [0])["loss"][0].item()
        for step, batch in enumerate(on_device(micro_batches, device))
    ]
