"""A feature pyramid that predicts dense maps from the four stages of a backbone."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.models.r2d3d import assemble, use_channels_last


class FeaturePyramid(nn.Module):
    def __init__(self, stage_widths: Sequence[int], outputs: int, dropout: float) -> None:
        super().__init__()
        width = max(stage_widths[0] // 2, 8)
        self.laterals = nn.ModuleList(nn.Linear(channels, width) for channels in stage_widths)
        self.smooth = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.dropout = nn.Dropout2d(dropout)  # a mask for every voxel would cost more than the FPN
        self.predict = nn.Linear(width, outputs)
        # Large first outputs are most quickly cured by silencing every ReLU, and for good.
        nn.init.normal_(self.predict.weight, std=0.01)
        nn.init.zeros_(self.predict.bias)
        use_channels_last(self)

    def forward(self, stages: Sequence[Tensor], windows: Tensor) -> Tensor:
        """The stages' maps, finest first, to (N, outputs, T, h, w) at the finest one's size.

        A map is (N, C, t, h, w), or (F, C, h, w) frames that the (N, T) `windows` index.
        """
        merged = None
        for lateral, stage in zip(reversed(self.laterals), reversed(stages), strict=True):
            level = lateral(stage.movedim(1, -1)).movedim(-1, 1)
            if level.dim() == 4:
                level = assemble(level, windows)
            merged = level if merged is None else level + F.interpolate(merged, level.shape[2:])
        assert merged is not None
        frames = self.norm(self.smooth(merged.transpose(1, 2).flatten(0, 1))).relu_()
        maps: Tensor = self.predict(self.dropout(frames).movedim(1, -1))
        return maps.view(len(merged), -1, *maps.shape[1:]).movedim(-1, 1)


def pool_by_products(maps: Tensor, size: Sequence[int]) -> Tensor:
    """`adaptive_avg_pool3d`, whose own backward pass on a GPU is not deterministic."""
    with torch.autocast(maps.device.type, enabled=False):
        for places in size:  # each axis in turn goes to the end, and is pooled there
            length = maps.shape[2]
            steps = torch.arange(length, device=maps.device)[:, None]
            cells = torch.arange(places, device=maps.device)
            inside = ((steps + 1) * places > cells * length) & (
                steps * places < (cells + 1) * length
            )
            maps = maps.movedim(2, -1) @ (inside / inside.sum(0)).to(maps.dtype)
    return maps
