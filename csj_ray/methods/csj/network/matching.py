"""The `match` task, which is not the paper's: where in the raw clip is each part of a puzzle from?

The paper's non-local block has no positions, and works where a cell is four frames long, so it
cannot tell the order in time. This matches the maps of the per-frame stages, which do not know a
frame's place and so cannot cheat: first cells, by their mean over time, and then frames, by what
differs from that mean.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.methods.csj.network.shuffle import expand_order
from csj_ray.training.task import Batch

FEATURES, TEMPERATURE = 32, 0.1


class Matches(NamedTuple):
    """Logits, from each of the four arrangements to the raw clip."""

    cells: Tensor  # (B, 4, h * w, h * w)
    frames: Tensor  # (B, 4, T, T)


class Matcher(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, FEATURES)

    def forward(self, arranged: Tensor, raw: Tensor) -> Matches:
        """From (B, 4, T, h * w, C) and (B, T, h * w, C) features."""
        arranged, raw = self.project(arranged), self.project(raw)[:, None]
        still, raw_still = arranged.mean(2), raw.mean(2)
        cells = _similarity(still, raw_still)
        raw_motion = (raw - raw_still[:, :, None])[:, 0]
        aligned = torch.einsum("bkij,btjd->bktid", cells.softmax(-1).detach(), raw_motion)
        motion = arranged - still[:, :, None]
        return Matches(cells, _similarity(motion.flatten(3), aligned.flatten(3)))


def match_loss(matches: Matches, batch: Batch, cell_pixels: int) -> Tensor:
    """(B,). A cell's match is the raw cell nearest to where its centre came from."""
    size = batch["clip"].shape[2]
    centres = [expand_order(batch[f"order_{axis}"], size)[..., ::cell_pixels] for axis in "hw"]
    side = centres[0].shape[-1]
    rows, columns = (((at + cell_pixels // 2) // cell_pixels).clamp(max=side - 1) for at in centres)
    sources = rows[:, :, None, :, None] * side + columns[:, None, :, None]
    in_space = matches.cells.log_softmax(-1).gather(-1, sources.view(len(rows), 4, -1, 1))
    in_time = matches.frames.log_softmax(-1).diagonal(dim1=-2, dim2=-1)
    return -in_space.mean((1, 2, 3)) - in_time.mean((1, 2)) * batch["shuffled"][:, 0]


def agreement(matches: Matches, windows: Tensor) -> Tensor:
    """(B, 8, 3): along each axis, how a clip's own places correlate with those that they match."""
    count, _, frames, _ = matches.frames.shape
    side = math.isqrt(matches.cells.shape[-1])
    time, line = (_places(length, matches.frames) for length in (frames, side))
    matched_time = (matches.frames.softmax(-1) @ time).flatten()[windows].view(count, 8, frames)
    space = torch.stack([line[:, None].expand(-1, side).flatten(), line.repeat(side)], -1)
    in_space = (matches.cells.softmax(-1) @ space * space).mean(2).repeat(1, 2, 1)
    return torch.cat([(matched_time * time).mean(-1, keepdim=True), in_space], -1)


def _places(length: int, like: Tensor) -> Tensor:
    """Evenly spaced, with a mean of 0 and a variance of about 1."""
    return torch.linspace(-1.6, 1.6, length, dtype=like.dtype, device=like.device)


def _similarity(ours: Tensor, theirs: Tensor) -> Tensor:
    return F.normalize(ours, dim=-1) @ F.normalize(theirs, dim=-1).transpose(-1, -2) / TEMPERATURE
