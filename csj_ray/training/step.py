"""One optimiser step, over the micro-batches of one worker. It never waits for the device."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from csj_ray.config.training import Schedule
from csj_ray.training.task import Batch, Measures, Ratio, Task

Tallies = dict[str, Tensor]  # each measure as (total, count), so that they can be summed


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16")


def tallied(loss: Tensor, measures: Measures) -> Tallies:
    pairs = {
        name: value if isinstance(value, Ratio) else (value, torch.ones_like(value))
        for name, value in {"loss": loss, **measures}.items()
    }
    return {name: torch.stack(list(pair)).detach().float() for name, pair in pairs.items()}


def seed_dropout(device: torch.device, seed: int) -> None:
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)


class EagerPass(nn.Module):
    """A task's forward pass at a precision."""

    def __init__(self, task: Task, device: torch.device, precision: str) -> None:
        super().__init__()
        self.task, self.device, self.precision = task.to(device).train(), device, precision

    def forward(self, batch: Batch) -> tuple[Tensor, Tallies]:
        with autocast(self.device, self.precision):
            loss, measures = self.task(batch)
        return loss, tallied(loss, measures)


class Stepper:
    def __init__(
        self, task: Task, schedule: Schedule, steps: int, device: torch.device, precision: str
    ) -> None:
        self.task, self.eager = task, EagerPass(task, device, precision)
        self.schedule, self.steps, self.device = schedule, steps, device
        self.optimizer = task.optimizer(schedule)
        self.network: nn.Module = self.eager

    def use(self, network: nn.Module) -> None:
        """Trains through `eager` or its compiled twin from now on, with any other workers."""
        self.network = network
        if distributed.is_initialized() and distributed.get_world_size() > 1:
            is_exact = self.device.type == "cpu" or torch.are_deterministic_algorithms_enabled()
            self.network = DistributedDataParallel(
                network,
                broadcast_buffers=False,
                gradient_as_bucket_view=True,
                # This also stops DDP from regrouping gradients after its first step, which would
                # make a resumed run add them in another order than an unbroken one.
                find_unused_parameters=is_exact,
            )

    def __call__(self, step: int, micro_batches: Iterable[Batch], seeds: Sequence[int]) -> Tallies:
        """Trains on a micro-batch for each seed."""
        sums: Tallies = {}
        for index, (seed, batch) in enumerate(zip(seeds, micro_batches, strict=False)):
            seed_dropout(self.device, seed)
            with self._exchanging_gradients(index == len(seeds) - 1):
                loss, tallies = self.network(batch)
                (loss / len(seeds)).backward()
            for name, pair in tallies.items():
                sums[name] = pair + sums[name] if name in sums else pair
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.lr_at(step, self.steps) * group.get("lr_factor", 1)
        if self.schedule.clip_grad_norm:
            nn.utils.clip_grad_norm_(self.task.parameters(), self.schedule.clip_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return sums

    def _exchanging_gradients(self, now: bool) -> AbstractContextManager[Any]:
        if isinstance(self.network, DistributedDataParallel) and not now:
            return self.network.no_sync()
        return nullcontext()
