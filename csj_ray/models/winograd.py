"""A 3 x 3 x 3 convolution with fixed weights, for a CPU, in a third to a sixth of the products.

It is Winograd's F(4, 3) along each axis, or F(2, 3) along a short one: tiles of the input and the
kernel are evaluated as polynomials at a few points, multiplied there, and interpolated.
"""

import threading
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

# By the outputs in a tile; infinity is one more. These keep fp32's error to a few millionths.
POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}


class _Axis(NamedTuple):
    inputs: Tensor  # (points, tiles, length)
    kernel: Tensor  # (points, 3)
    outputs: Tensor  # (length, points, tiles)


class _Plan(NamedTuple):
    """Height and width are transformed together, and then time."""

    into_space: Tensor
    into_time: Tensor
    kernels: Tensor  # (points in space, points in time, outputs, inputs)
    from_time: Tensor
    from_space: Tensor


class WinogradConv3d(nn.Module):
    def __init__(self, weight: Tensor) -> None:
        """It has a stride and a padding of 1, and no bias."""
        super().__init__()
        self._weight, self._lock = weight.detach(), threading.Lock()
        self._plans: dict[torch.Size, _Plan] = {}

    def forward(self, volumes: Tensor) -> Tensor:
        count, channels, frames, height, width = volumes.shape
        with self._lock:
            if (shape := volumes.shape[2:]) not in self._plans:
                self._plans[shape] = _plan(self._weight, shape)
        plan = self._plans[shape]
        points = len(plan.kernels)
        x = volumes.permute(2, 3, 4, 0, 1).reshape(frames, height * width, -1)
        x = _each(plan.into_space, x).view(frames, points, -1)
        x = _each(plan.into_time, x.transpose(0, 1))
        x = x.view(*plan.kernels.shape[:2], -1, channels) @ plan.kernels.mT
        x = _each(plan.from_time, x.view(points, plan.from_time.shape[1], -1))
        x = x.transpose(0, 1).reshape(frames, plan.from_space.shape[1], -1)
        x = _each(plan.from_space, x).view(frames, height, width, count, -1)
        return x.movedim(3, 0).contiguous().movedim(-1, 1)


def _each(matrix: Tensor, batch: Tensor) -> Tensor:
    """`@` would transpose the batch, and copy it."""
    return torch.bmm(matrix.expand(len(batch), -1, -1), batch)


def _plan(weight: Tensor, shape: torch.Size) -> _Plan:
    time, rows, columns = map(_axis, shape)
    into_space = torch.einsum("pkh,qlw->pqklhw", rows.inputs, columns.inputs)
    from_space = torch.einsum("hpk,wql->hwpqkl", rows.outputs, columns.outputs)
    spread = torch.einsum("ph,qw,rt->pqrthw", rows.kernel, columns.kernel, time.kernel)
    kernels = spread.reshape(-1, 27) @ weight.permute(2, 3, 4, 0, 1).reshape(27, -1)
    return _Plan(
        into_space.reshape(-1, shape[1] * shape[2]),
        time.inputs.flatten(0, 1),
        kernels.view(-1, len(time.kernel), *weight.shape[:2]),
        time.outputs.flatten(1),
        from_space.reshape(shape[1] * shape[2], -1),
    )


def _axis(length: int) -> _Axis:
    # A short axis has one long tile, which would not repay reading the larger kernels.
    tile = 4 if length > 4 else 2
    tiles, points = -(-length // tile), tile + 2

    def values(terms: int) -> Tensor:
        at_points = np.vander(np.array(POINTS[tile], float), terms, increasing=True)
        return torch.from_numpy(np.vstack([at_points, np.eye(terms)[-1]]))

    inputs, outputs = (
        torch.zeros(points, tiles, tile * tiles + 2),
        torch.zeros(tile * tiles, points, tiles),
    )
    for number, first in enumerate(range(0, length, tile)):
        inputs[:, number, first : first + points] = values(points).inverse().T
        outputs[first : first + tile, :, number] = values(tile).T
    return _Axis(inputs[..., 1 : length + 1].contiguous(), values(3).float(), outputs[:length])
