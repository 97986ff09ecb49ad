"""MS-TCN (Abu Farha and Gall, 2019): stages of dilated convolutions, each refining the last.

The convolutions are written as matrix products on (T, C) sequences. Every video has another
length, and convolution libraries search for a kernel, and keep it, for each new shape.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.tasks.segmentation.config import TcnConfig

STEPS_IN_A_PASS = 16_384  # when labelling, besides the context on either side


class DilatedLayer(nn.Module):
    def __init__(self, channels: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation = dilation
        self.dilated = nn.Linear(3 * channels, channels)
        self.mix = nn.Linear(channels, channels)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        reach = min(self.dilation, len(x))
        padded = F.pad(x, (0, 0, reach, reach))
        taps = torch.cat([padded[: len(x)], x, padded[2 * reach :]], 1)
        change: Tensor = self.dropout(self.mix(self.dilated(taps).relu()))
        return x + change


class MSTCN(nn.Module):
    def __init__(self, features: int, classes: int, config: TcnConfig) -> None:
        super().__init__()
        self.config, width = config, config.channels
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Linear(classes if stage else features, width),
                *(DilatedLayer(width, 2**layer, config.dropout) for layer in range(config.layers)),
                nn.Linear(width, classes),
            )
            for stage in range(config.stages)
        )

    def forward(self, features: Tensor, is_real: Tensor | None = None) -> Tensor:
        """(T, C) features to every stage's logits, (stages, T, classes), in single precision.

        Steps where the (T,) `is_real` is false are padding, which the others see as the end.
        """
        logits: list[Tensor] = []
        with torch.autocast(features.device.type, enabled=False):
            for stage in self.stages:
                x = logits[-1].softmax(1) if logits else features
                for layer in stage.children():
                    x = layer(x) if is_real is None else layer(x) * is_real[:, None]
                logits.append(x)
        return torch.stack(logits)

    @torch.no_grad()
    def label(self, features: Tensor) -> Tensor:
        """(T,) classes on the CPU. A pass has all the context that can reach its steps."""
        self.eval()
        context = self.config.stages * (2**self.config.layers - 1)
        device, labels = next(self.parameters()).device, []
        for first in range(0, len(features), STEPS_IN_A_PASS):
            start = max(first - context, 0)
            logits = self(features[start : first + STEPS_IN_A_PASS + context].to(device))[-1]
            labels.append(logits[first - start :][:STEPS_IN_A_PASS].argmax(1).cpu())
        return torch.cat(labels)
