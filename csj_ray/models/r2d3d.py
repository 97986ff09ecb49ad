"""R2D3D: a ResNet whose first stages see one frame at a time, and whose last ones are 3D.

Everything is channels-last in memory, so (N, T, H, W, C) clips, (N * T, C, H, W) frames and
(N, C, T, H, W) volumes are views of one another.
"""

import math
from collections.abc import Callable
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.config.network import ModelConfig
from csj_ray.errors import UserError
from csj_ray.models.backbone import Backbone
from csj_ray.models.convolutions import WINOGRAD_CHANNELS, Conv2d, Conv3d
from csj_ray.models.winograd import WinogradConv3d

BLOCKS = {10: (1, 1, 1, 1), 18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}
STRIDES = ((1, 1, 1), (1, 2, 2), (2, 2, 2), (2, 2, 2))  # of each stage, along T, H and W


class Block(nn.Module):
    """A basic residual block, in 2D or 3D according to the length of its stride."""

    def __init__(self, inputs: int, outputs: int, stride: tuple[int, ...], relu: bool) -> None:
        super().__init__()
        conv: Callable[..., nn.Module] = Conv2d if len(stride) == 2 else Conv3d
        norm = nn.BatchNorm2d if len(stride) == 2 else nn.BatchNorm3d
        self.conv1 = conv(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = norm(outputs)
        self.conv2 = conv(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = norm(outputs)
        self.downsample: nn.Module = nn.Identity()
        if inputs != outputs or max(stride) > 1:
            self.downsample = nn.Sequential(
                conv(inputs, outputs, 1, stride, bias=False), norm(outputs)
            )
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        out += self.downsample(x)
        return out.relu_() if self.relu else out


class R2D3D(Backbone):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        if config.options and type(self) is R2D3D:
            raise UserError(f"R2D3D has no setting model.options.{min(config.options)}.")
        width = config.width
        self.widths = (width, 2 * width, 4 * width, config.last_width or 8 * width)
        self.features = self.widths[-1]
        self.conv1 = nn.Conv2d(3, width, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.layer1, self.layer2, self.layer3, self.layer4 = map(self._stage, range(4))
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
        use_channels_last(self)

    def _stage(self, index: int) -> nn.Sequential:
        stride: tuple[int, ...] = STRIDES[index][1 if index < self.config.frame_stages else 0 :]
        inputs, outputs = self.widths[max(index - 1, 0)], self.widths[index]
        count = BLOCKS[self.config.depth][index]
        blocks = []
        for block in range(count):
            is_last = (index, block) == (3, count - 1)
            blocks.append(Block(inputs, outputs, stride, self.config.final_relu or not is_last))
            inputs, stride = outputs, (1,) * len(stride)
        return nn.Sequential(*blocks)

    @property
    def frame_stride(self) -> int:
        """Pixels from one cell of the last per-frame map to the next."""
        return 4 * math.prod([stride[1] for stride in STRIDES[: self.config.frame_stages]])

    @property
    def stages(self) -> list[nn.Sequential]:
        return [self.layer1, self.layer2, self.layer3, self.layer4]

    def last_map_frames(self, frames: int) -> int:
        """How long the last feature map is, for a clip of so many frames."""
        return math.ceil(frames / math.prod(stride[0] for stride in STRIDES))

    def frame_maps(self, frames: Tensor) -> list[Tensor]:
        """(F, H, W, 3) to the (F, C, h, w) output of the stem and of each per-frame stage."""
        stem = self.bn1(self.conv1(frames.permute(0, 3, 1, 2)))
        # Pooling before the ReLU gives the same values for a quarter of the work.
        maps = [F.max_pool2d(stem, 3, stride=2, padding=1).relu()]
        for stage in self.stages[: self.config.frame_stages]:
            maps.append(stage(maps[-1]))
        return maps

    def clip_maps(self, volumes: Tensor) -> list[Tensor]:
        """The last of `frame_maps`, as (N, C, T, h, w), to the output of each 3D stage."""
        maps = [volumes]
        for stage in self.stages[self.config.frame_stages :]:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def forward(self, clips: Tensor) -> Tensor:
        frames = self.per_frame(clips.flatten(0, 1))
        return self.across_frames(frames.unflatten(0, (-1, clips.shape[1])))

    def per_frame(self, frames: Tensor) -> Tensor:
        return self.frame_maps(frames)[-1].movedim(1, -1)

    def across_frames(self, clips: Tensor) -> Tensor:
        return pool(self.clip_maps(clips.movedim(-1, 1))[-1])

    def speed_up(self) -> None:
        for block in [each for each in self.modules() if type(each) is Block]:
            for name, conv in list(block.named_children()):
                is_wide = type(conv) is Conv3d and conv.in_channels >= WINOGRAD_CHANNELS
                if is_wide and conv.stride == (1, 1, 1):
                    setattr(block, name, WinogradConv3d(cast(Tensor, conv.weight)))

    def feature_maps(self, clips: Tensor) -> list[Tensor]:
        frames = self.frame_maps(clips.flatten(0, 1))
        stem, *stages = (each.unflatten(0, clips.shape[:2]).transpose(1, 2) for each in frames)
        return stages + self.clip_maps([stem, *stages][-1])


def assemble(frames: Tensor, windows: Tensor) -> Tensor:
    """Picks (N, C, T, h, w) volumes out of (F, C, h, w) frames, by (N, T) indices."""
    picked = frames.permute(0, 2, 3, 1).index_select(0, windows.flatten())
    return torch.unflatten(picked, 0, windows.shape).permute(0, 4, 1, 2, 3)


def pool(volumes: Tensor) -> Tensor:
    """(N, C, t, h, w) to (N, C), in at least single precision."""
    return at_least_fp32(volumes).mean((2, 3, 4))


def at_least_fp32(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def use_channels_last(network: nn.Module) -> None:
    """`Module.to` takes one memory format, and these networks mix 2D with 3D."""
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    for weight in network.parameters():
        if weight.dim() in formats:
            weight.data = weight.data.to(memory_format=formats[weight.dim()])
