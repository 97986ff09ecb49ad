"""The checks of one device. Each runs in the process that has it, and gives plain values."""

import platform
from typing import Any

import numpy as np
import torch

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.training import Schedule
from csj_ray.config.validation import WholeConfig
from csj_ray.doctor.workloads import Workload
from csj_ray.sampling.batches import Arrays
from csj_ray.training.device import prepare
from csj_ray.training.prefetch import on_device
from csj_ray.training.step import EagerPass, Stepper
from csj_ray.training.task import Batch
from csj_ray.training.trial import time_pass, try_compiling

STEPS, TOLERANCE = 3, 0.03  # of the loss; bf16 alone moves it by under a hundredth
_CLIP = ClipConfig(frames=8, size=48, short_side=64)
SMALL = Workload("pretrain", "pretrain", WholeConfig(clip=_CLIP, model=ModelConfig(10, 32)))


def compare_with_cpu(where: str, precision: str, threads: int, arrays: Arrays) -> dict[str, Any]:
    """A few steps of `SMALL` on the device, and in fp32 on the CPU."""
    device = torch.device(where)
    prepare(device, threads)
    ours, theirs = _losses(device, precision, arrays), _losses(torch.device("cpu"), "fp32", arrays)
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


def _losses(device: torch.device, precision: str, arrays: Arrays) -> list[float]:
    torch.manual_seed(0)
    task, (batch,) = SMALL.task(), on_device([arrays], device)
    for layer in task.modules():  # each device would draw other masks
        if isinstance(layer, torch.nn.Dropout | torch.nn.Dropout2d):
            layer.p = 0
    stepper = Stepper(task, Schedule(), STEPS, device, precision)
    return [stepper(step, [batch], [0])["loss"][0].item() for step in range(STEPS)]
