"""One optimiser step, over the micro-batches of one worker. It never waits for the device."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from csj_ray.config.training import Schedule
from csj_ray.training.task import Batch, Measures, Ratio, Task

Arrays = Mapping[str, NDArray[Any]]


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16")


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def on_device(arrays: Arrays, device: torch.device) -> Batch:
    return {name: to_device(array, device) for name, array in arrays.items()}


def tallied(loss: Tensor, measures: Measures) -> dict[str, Tensor]:
    """Each as (total, count), so that they can be summed."""
    pairs = {
        name: value if isinstance(value, Ratio) else (value, torch.ones_like(value))
        for name, value in {"loss": loss, **measures}.items()
    }
    return {name: torch.stack(list(pair)).detach().float() for name, pair in pairs.items()}


class Stepper:
    def __init__(
        self, task: Task, schedule: Schedule, steps: int, device: torch.device, precision: str
    ) -> None:
        self.task = task.to(device).train()
        self.schedule, self.steps, self.device, self.precision = schedule, steps, device, precision
        self.optimizer = task.optimizer(schedule)
        self.network: nn.Module = task
        if distributed.is_initialized() and distributed.get_world_size() > 1:
            self.network = DistributedDataParallel(
                task,
                broadcast_buffers=False,
                gradient_as_bucket_view=True,
                # This also stops DDP from regrouping gradients after its first step, which would
                # make a resumed run add them in another order than an unbroken one.
                find_unused_parameters=device.type == "cpu",
            )

    def lr_at(self, step: int) -> float:
        return self.schedule.lr * (1 + math.cos(math.pi * step / self.steps)) / 2

    def __call__(
        self, step: int, micro_batches: Iterable[Arrays], seeds: Sequence[int]
    ) -> dict[str, Tensor]:
        """Trains on a micro-batch for each seed. Returns each measure as (total, count)."""
        sums: dict[str, Tensor] = {}
        for index, (seed, arrays) in enumerate(zip(seeds, micro_batches, strict=False)):
            self._seed_dropout(seed)
            batch = on_device(arrays, self.device)
            with self._exchanging_gradients(index == len(seeds) - 1):
                with autocast(self.device, self.precision):
                    loss, measures = self.network(batch)
                (loss / len(seeds)).backward()
            for name, pair in tallied(loss, measures).items():
                sums[name] = pair + sums.get(name, 0)
        for group in self.optimizer.param_groups:
            group["lr"] = self.lr_at(step) * group.get("lr_factor", 1)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return sums

    def _seed_dropout(self, seed: int) -> None:
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)

    def _exchanging_gradients(self, now: bool) -> AbstractContextManager[Any]:
        if isinstance(self.network, DistributedDataParallel) and not now:
            return self.network.no_sync()
        return nullcontext()


def collate(samples: Sequence[Arrays]) -> Arrays:
    return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
