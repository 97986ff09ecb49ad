"""Temporal stages, which turn the maps of a frozen image model into features of motion.

They see only how well each cell matches its neighbours in the next frame. So they cannot learn a
scene by heart, which is all that a small dataset would otherwise teach them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.models.convolutions import Conv3d
from csj_ray.models.r2d3d import pool, use_channels_last

REACH = 1  # cells, to each side
NEIGHBOURS = (2 * REACH + 1) ** 2


class MotionStages(nn.Module):
    """Half of the features stay the same when a clip is played backwards, and half change sign."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.half_features = 2 * width
        self.layers = nn.Sequential(
            nn.BatchNorm3d(2 * NEIGHBOURS),
            *_layer(2 * NEIGHBOURS, width, 1, (1, 1, 1)),
            *_layer(width, width, 3, (1, 1, 1)),
            *_layer(width, 2 * width, 3, (1, 2, 2)),
            *_layer(2 * width, 4 * width, 3, (2, 2, 2)),
        )
        self.even, self.odd = (nn.Linear(4 * width, 2 * width, bias=False) for _ in range(2))
        self.norm = nn.BatchNorm1d(4 * width, affine=False)
        use_channels_last(self)

    def forward(self, maps: Tensor) -> Tensor:
        """(N, T, h, w, D) to (N, 4 * width) features of unit variance, the even ones first."""
        odd, even = _correlations(maps)
        both_ways = torch.cat([torch.cat([odd, even], -1), torch.cat([-odd, even], -1).flip(1)])
        ahead, back = pool(self.layers(both_ways.movedim(-1, 1))).unflatten(0, (2, -1))
        with torch.autocast(maps.device.type, enabled=False):
            same, signed = self.even(ahead + back), self.odd(ahead - back)
            # Normalised with their reverses, so that the odd features keep a mean of zero.
            features = self.norm(torch.cat([torch.cat([same, s], 1) for s in (signed, -signed)]))
        return torch.unflatten(features, 0, (2, -1))[0]


def _layer(inputs: int, outputs: int, kernel: int, stride: tuple[int, int, int]) -> list[nn.Module]:
    convolution = Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)]


def _correlations(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Two (N, T - 1, h, w, NEIGHBOURS) volumes that are zero for a still clip. Swapping two frames
    turns the first one's sign, and leaves the second."""
    unit = F.normalize(maps.float(), dim=-1)
    now, then, own = unit[:, :-1], unit[:, 1:], _with_neighbours(unit, unit)
    ahead, back = _with_neighbours(now, then), _with_neighbours(then, now)
    odd, even = ahead - back, ahead + back - own[:, :-1] - own[:, 1:]
    return _compressed(odd), _compressed(even)


def _with_neighbours(ours: Tensor, theirs: Tensor) -> Tensor:
    height, width = ours.shape[2:4]
    padded, shifts = F.pad(theirs, (0, 0, *[REACH] * 4)), range(2 * REACH + 1)
    moved = (padded[:, :, y : y + height, x : x + width] for y in shifts for x in shifts)
    return torch.stack([(ours * each).sum(-1) for each in moved], -1)


def _compressed(values: Tensor) -> Tensor:
    """A smooth signed root, so that slight motion counts beside violent motion."""
    return values * (values.abs() + 1e-3).rsqrt()
