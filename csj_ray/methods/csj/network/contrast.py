"""The `contrast` task, which is not the paper's: tell two clips of a video from other videos'.

Every task of the paper compares a clip with itself, so none asks what sets videos apart.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def projector(features: int) -> nn.Module:
    hidden = 2 * features
    return nn.Sequential(
        nn.Linear(features, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(),
        nn.Linear(hidden, features // 2),
    )


def keep_motion(clips: Tensor, chosen: Tensor) -> Tensor:
    """Takes the still scene, which is the easy answer, out of `chosen` (B, T, H, W, 3) clips."""
    gone = chosen.to(clips.dtype).view(-1, 1, 1, 1, 1)
    return (clips - gone * clips.mean(1, keepdim=True)) * (1 + gone)  # what is left is faint


def nearby_clips(files: Tensor, moments: Tensor) -> Tensor:
    """(2 * B, 2 * B): which are of one of the (B,) files, and at (B, 2) moments within 1."""
    files, moments = files.repeat(2), moments.T.flatten()
    return (files[:, None] == files) & ((moments[:, None] - moments).abs() <= 1)


def contrast_loss(embedded: Tensor, temperature: float, nearby: Tensor | None = None) -> Tensor:
    """InfoNCE within a micro-batch, from (2 * B, D): its first clips, and then its second ones.

    `nearby` clips may well show the same, so they are not each other's negatives.
    """
    unit = F.normalize(embedded, dim=1)
    rows = torch.arange(len(unit), device=unit.device)
    positives, ignored = rows.roll(len(unit) // 2), rows[:, None] == rows
    if nearby is not None:
        ignored = nearby & (positives[:, None] != rows)
    logits = (unit @ unit.T / temperature).masked_fill(ignored, -torch.inf)
    return F.cross_entropy(logits, positives)
