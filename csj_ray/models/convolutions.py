"""Convolutions that are safe, and quicker, on a CPU. On a GPU they are torch's own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Below these, transforming the volumes or the weights costs more than it saves.
WINOGRAD_CHANNELS, WINOGRAD_PLACES_PER_CHANNEL = 256, 2
VECTOR_CHANNELS = 16  # floats in the widest vector of a CPU


class Conv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        # With AVX2, the backward pass of a strided 1 x 1 convolution corrupts the heap if its
        # inputs do not fill a vector (torch 2.13). Slicing first computes the same.
        is_narrow = self.kernel_size == (1, 1) and self.in_channels < VECTOR_CHANNELS
        if is_narrow and x.device.type == "cpu":
            rows, columns = self.stride
            return F.conv2d(x[:, :, ::rows, ::columns], self.weight, self.bias)
        return super().forward(x)


class Conv3d(nn.Conv3d):
    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu":
            return super().forward(x)
        # In bf16, torch 2.13 reads stray memory into the weights' gradient when a volume is two
        # frames long or one column wide. Such volumes are cheap, so they run in fp32.
        if x.dtype == torch.bfloat16 and (x.shape[2] <= 2 or x.shape[4] == 1):
            with torch.autocast("cpu", enabled=False):
                return super().forward(x.float()).bfloat16()
        if self._suits_winograd(x):
            return winograd_in_time(x, self.weight)
        return super().forward(x)

    def _suits_winograd(self, x: Tensor) -> bool:
        channels = self.in_channels
        return (
            not torch.compiler.is_exporting()  # the graph must suit any batch, and any runtime
            and (self.training or x.dtype != torch.bfloat16)  # it doubles the rounding error
            and (self.kernel_size, self.stride, self.padding) == ((3, 3, 3), (1, 1, 1), (1, 1, 1))
            and x.shape[2] % 2 == 0
            and channels >= WINOGRAD_CHANNELS
            and x.numel() // channels >= WINOGRAD_PLACES_PER_CHANNEL * channels
        )


def winograd_in_time(volumes: Tensor, weight: Tensor) -> Tensor:
    """A padded 3 x 3 x 3 convolution of (N, C, T, H, W) volumes, where T is even.

    It is Winograd's F(2, 3) along time: each two frames take four 2D convolutions, and not six.
    """
    count, _, frames, height, width = volumes.shape
    even, odd = volumes.movedim(1, -1).reshape(count, frames // 2, 2, height, width, -1).unbind(2)
    before, after = F.pad(odd, (0,) * 6 + (1, -1)), F.pad(even, (0,) * 6 + (-1, 1))
    past, now, future = weight.to(volumes.dtype).unbind(2)
    outer = past + future
    first, both, difference, second = (
        F.conv2d(maps.flatten(0, 1).movedim(-1, 1), kernel, padding=1).movedim(1, -1)
        for maps, kernel in (
            (before - odd, past),
            (even + odd, (outer + now).mul_(0.5)),
            (odd - even, (outer - now).mul_(0.5)),
            (after - even, future),
        )
    )
    pairs = torch.stack([first + both + difference, second + both - difference], 1)
    return pairs.reshape(count, frames, height, width, -1).movedim(-1, 1)
