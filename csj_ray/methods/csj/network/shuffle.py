"""Applies puzzles on the device, and spreads targets by axis over the eight clips.

Clip k of the eight takes the reversed order on T if k & 4, on H if k & 2 and on W if k & 1.
"""

import torch
from torch import Tensor

from csj_ray.training.task import Batch


def arrange_space(clips: Tensor, batch: Batch) -> Tensor:
    """(B, T, H, W, 3) clips to their (B, 4, T, H, W, 3) spatial arrangements."""
    count, frames, height, width, _ = clips.shape
    order_h, order_w = batch["order_h"], batch["order_w"]
    rows = expand_order(order_h, height)
    # The unit moved is one piece's worth of a row of pixels.
    columns = order_w.shape[-1]
    within_frame = (rows[:, :, None, :, None] * columns + order_w[:, None, :, None]).flatten(1, 2)
    frame_starts = torch.arange(count * frames, device=clips.device) * height * columns
    index = frame_starts.view(count, 1, frames, 1, 1) + within_frame[:, :, None]
    units = clips.reshape(-1, width // columns * 3)
    return units.index_select(0, index.flatten()).view(count, 4, frames, height, width, 3)


def arrange_time(batch: Batch, frames: int) -> Tensor:
    """(B * 8, T): each shuffled clip as indices into the B * 4 * T frames of `arrange_space`."""
    order = expand_order(batch["order_t"], frames)
    starts = torch.arange(len(order) * 4, device=order.device) * frames
    return (starts.view(-1, 1, 4, 1) + order[:, :, None]).flatten(0, 2)


def per_clip(by_axis: Tensor) -> Tensor:
    """(B, 3 axes, 2 orders) to (B, 8 clips, 3 axes)."""
    t, h, w = by_axis.unbind(1)
    spread = torch.broadcast_tensors(t[:, :, None, None], h[:, None, :, None], w[:, None, None])
    return torch.stack(spread, -1).flatten(1, 3)


def reversed_axes(batch: Batch) -> Tensor:
    """(B, 8, 3): 1 where a clip has an axis reversed. An unshuffled axis is never reversed."""
    shuffled = batch["shuffled"].long()
    return per_clip(torch.stack([torch.zeros_like(shuffled), shuffled], -1))


def cuboid_masks(batch: Batch) -> Tensor:
    """(B, 8, 2 cuboids, T, H, W) Gaussian masks on the piece grid."""
    t = batch["profile_t"][:, :, None, None, :, :, None, None]
    h = batch["profile_h"][:, None, :, None, :, None, :, None]
    w = batch["profile_w"][:, None, None, :, :, None, None, :]
    return (t * h * w).flatten(1, 3)


def expand_order(order: Tensor, length: int) -> Tensor:
    """An order of pieces to the order of the `length` frames or pixels that they hold."""
    size = length // order.shape[-1]
    return (order[..., None] * size + torch.arange(size, device=order.device)).flatten(-2)
