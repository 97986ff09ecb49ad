"""The contrastive loss of two clips from each video, which several methods use."""

import torch
import torch.nn.functional as F
from torch import Tensor


def nearby_clips(files: Tensor, moments: Tensor) -> Tensor:
    """(2 * B, 2 * B): which are of one of the (B,) files, and at (B, 2) moments within 1."""
    files, moments = files.repeat(2), moments.T.flatten()
    return (files[:, None] == files) & ((moments[:, None] - moments).abs() <= 1)


def contrast_loss(
    embedded: Tensor, temperature: float, nearby: Tensor | None = None, decoys: Tensor | None = None
) -> Tensor:
    """InfoNCE within a micro-batch, from (2 * B, D): its first clips, and then its second ones.

    `nearby` clips may well show the same, so they are not each other's negatives. All (N, D)
    `decoys` are.
    """
    unit = F.normalize(embedded, dim=1)
    rows = torch.arange(len(unit), device=unit.device)
    positives, ignored = rows.roll(len(unit) // 2), rows[:, None] == rows
    if nearby is not None:
        ignored = nearby & (positives[:, None] != rows)
    logits = (unit @ unit.T / temperature).masked_fill(ignored, -torch.inf)
    if decoys is not None:
        logits = torch.cat([logits, unit @ F.normalize(decoys, dim=1).T / temperature], 1)
    return F.cross_entropy(logits, positives)
