"""Turns uint8 frames into a network's input, on the device."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from csj_ray.sampling.colour import LUMA


class Normaliser(nn.Module):
    """Colour jitter and normalisation. Its constants are buffers, so no step copies them over."""

    scale: Tensor
    shift: Tensor
    luma: Tensor

    def __init__(self, means: Sequence[float], deviations: Sequence[float]) -> None:
        super().__init__()
        mean, std = torch.tensor(means), torch.tensor(deviations)
        self.register_buffer("scale", 1 / (255 * std), persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)
        self.register_buffer("luma", torch.tensor(LUMA), persistent=False)

    def forward(self, frames: Tensor, jitter: Tensor | None = None) -> Tensor:
        """(..., H, W, 3) RGB from 0 to 255, and (..., 4, 3) from `draw_jitter`, to floats."""
        pixels = frames.to(self.scale.dtype)
        if jitter is not None:
            with torch.autocast(frames.device.type, enabled=False):
                pixels = self._jitter(pixels, jitter.to(pixels.dtype))
        # Whole rows at once: broadcasting over three channels defeats vector instructions.
        width = frames.shape[-2]
        rows = torch.addcmul(self.shift.repeat(width), pixels.flatten(-2), self.scale.repeat(width))
        return rows.view(frames.shape)

    def _jitter(self, pixels: Tensor, jitter: Tensor) -> Tensor:
        frames, matrices = pixels.flatten(0, -4), jitter.flatten(0, -3)
        grey = frames.mean(1).mean(1) @ self.luma
        mixed = torch.bmm(frames.flatten(1, 2), matrices[:, :3])
        mixed += (grey * matrices[:, 3, 0])[:, None, None]
        return mixed.clamp_(0, 255).view_as(pixels)
