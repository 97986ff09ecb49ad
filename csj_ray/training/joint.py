"""Several tasks on one backbone, whose losses are added."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from csj_ray.models.backbone import Backbone
from csj_ray.training.task import BackboneTask, Batch, Measures, Task


class JointTask(BackboneTask):
    """A task's arrays are those whose names start with its number and a slash."""

    def __init__(self, backbone: Backbone, tasks: Mapping[str, Task]) -> None:
        super().__init__(backbone)
        self.names, self.tasks = list(tasks), list(tasks.values())
        for task in self.tasks:  # no longer its child, or a checkpoint would hold it twice
            del task.backbone
            object.__setattr__(task, "backbone", backbone)
        self.parts = nn.ModuleList(self.tasks)

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        losses = []
        measures: Measures = {}
        for number, (name, task) in enumerate(zip(self.names, self.tasks, strict=True)):
            loss, theirs = task(_part(batch, number))
            losses.append(loss)
            measures |= {**theirs, f"loss/{name}": loss}
        return torch.stack(losses).sum(), measures

    def padded(self, batch: Batch) -> Batch:
        return {
            f"{number}/{name}": tensor
            for number, task in enumerate(self.tasks)
            for name, tensor in task.padded(_part(batch, number)).items()
        }

    def parameter_groups(self) -> list[dict[str, Any]]:
        shared = {"params": [w for w in self.backbone.parameters() if w.requires_grad]}
        own = (group for task in self.tasks for group in task.parameter_groups())
        return [group for group in (shared, *own) if group["params"]]


def _part(batch: Batch, number: int) -> Batch:
    prefix = f"{number}/"
    return {k.removeprefix(prefix): tensor for k, tensor in batch.items() if k.startswith(prefix)}
