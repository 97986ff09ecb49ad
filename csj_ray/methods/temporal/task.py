"""The objective of temporal stages. No pixel and no weight of the image model takes part."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig
from csj_ray.methods.temporal.config import TemporalConfig
from csj_ray.methods.temporal.sample import CachedMaps
from csj_ray.models.backbone import Backbone
from csj_ray.models.published.temporal import TemporalModel
from csj_ray.training.contrast import contrast_loss, nearby_clips
from csj_ray.training.task import BackboneTask, Batch, Measures

MARGIN = 2  # cells, that a random crop of the maps leaves out
RISE = 0.05  # of the way from motion's share to its setting, in each pass


def task_of(backbone: Backbone, cached: CachedMaps, clip: ClipConfig) -> TemporalTask:
    return TemporalTask(backbone, cached.settings)


class TemporalTask(BackboneTask):
    backbone: TemporalModel

    def __init__(self, backbone: Backbone, settings: TemporalConfig) -> None:
        super().__init__(backbone)
        self.settings = settings
        self.backbone.model.requires_grad_(False)
        if "arrow" in self.settings.tasks:
            self.arrow = nn.Linear(self.backbone.stages.half_features, 1, bias=False)
        if "contrast" not in self.settings.tasks:  # nothing else trains the even features
            self.backbone.stages.even.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.model.eval()
        return self

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        model, settings = self.backbone, self.settings
        model.motion_share.add_(RISE * (settings.motion_share - model.motion_share))
        maps, corners, is_mirrored = (
            batch[name].flatten(0, 1) for name in ("maps", "corners", "is_mirrored")
        )
        maps = model.standardised(maps.unflatten(-1, model.centre.shape))
        even, odd = model.stages(_cropped(maps, corners, is_mirrored)).chunk(2, 1)
        losses, measures = {}, {}
        with torch.autocast(maps.device.type, enabled=False):
            if "arrow" in settings.tasks:
                forwards = self.arrow(F.dropout(odd, 0.2, self.training))
                losses["loss/arrow"] = F.softplus(-forwards).mean()
                measures["arrow_accuracy"] = 100 * (forwards > 0).float().mean()
            if "contrast" in settings.tasks:
                losses["loss/contrast"] = _contrast(even, odd, batch, settings.temperature)
        return torch.stack(list(losses.values())).sum(), {**losses, **measures}


def _contrast(even: Tensor, odd: Tensor, batch: Batch, temperature: float) -> Tensor:
    """Clips come in pairs. Every clip played backwards is a further negative."""
    ahead, back = (torch.cat([even, sign * odd], 1) for sign in (1, -1))
    nearby = nearby_clips(batch["file"], batch["moments"]) if "moments" in batch else None
    return contrast_loss(torch.cat([ahead[::2], ahead[1::2]]), temperature, nearby, decoys=back)


def _cropped(maps: Tensor, corners: Tensor, is_mirrored: Tensor) -> Tensor:
    """(N, T, h, w, D) maps, each cut at its own (N, 2) corner from 0 to 1."""
    count, frames, side = maps.shape[:3]
    steps = torch.arange(side - MARGIN, device=maps.device)
    rows, columns = ((corners * (MARGIN + 1)).long()[..., None] + steps).unbind(1)
    columns = torch.where(is_mirrored[:, None], columns.flip(1), columns)
    cells = (rows[:, :, None] * side + columns[:, None]).view(count, 1, -1)
    starts = side * side * torch.arange(count * frames, device=maps.device).view(count, frames, 1)
    picked = maps.flatten(0, 3).index_select(0, (starts + cells).flatten())
    return picked.view(count, frames, len(steps), len(steps), -1)
