"""CSJ as one would write it from the paper: Conv3d throughout, and nine whole clips a sample.

It is the baseline of the step benchmark, and the tests hold the fast path equal to it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.network.task import CsjTask, Maps
from csj_ray.models.r2d3d import BLOCKS, R2D3D, STRIDES
from csj_ray.training.task import Batch


class PlainBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, frames: int, stride: tuple[int, ...]) -> None:
        super().__init__()
        kernel, padding = (frames, 3, 3), (frames // 2, 1, 1)
        self.conv1 = nn.Conv3d(inputs, outputs, kernel, stride, padding, bias=False)
        self.conv2 = nn.Conv3d(outputs, outputs, kernel, 1, padding, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm3d(outputs), nn.BatchNorm3d(outputs)
        self.downsample = None
        if inputs != outputs or max(stride) > 1:
            shortcut = nn.Conv3d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm3d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        out = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)), inplace=True)))
        out += x if self.downsample is None else self.downsample(x)
        return F.relu(out, inplace=True)


class PlainBackbone(nn.Module):
    def __init__(self, model: ModelConfig) -> None:
        super().__init__()
        inputs = model.width
        self.conv1 = nn.Conv3d(3, inputs, (1, 7, 7), (1, 2, 2), (0, 3, 3), bias=False)
        self.bn1 = nn.BatchNorm3d(inputs)
        for index, count in enumerate(BLOCKS[model.depth]):
            outputs, frames = model.width * 2**index, 1 if index < model.frame_stages else 3
            blocks = [PlainBlock(inputs, outputs, frames, STRIDES[index])]
            blocks += [PlainBlock(outputs, outputs, frames, (1, 1, 1)) for _ in range(count - 1)]
            self.add_module(f"layer{index + 1}", nn.Sequential(*blocks))
            inputs = outputs

    def forward(self, clips: Tensor) -> list[Tensor]:
        """(N, 3, T, H, W) to the four stages' maps."""
        stem = F.relu(self.bn1(self.conv1(clips)), inplace=True)
        maps = [F.max_pool3d(stem, (1, 3, 3), (1, 2, 2), (0, 1, 1))]
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4):
            maps.append(stage(maps[-1]))
        return maps[1:]


class PlainPyramid(nn.Module):
    def __init__(self, stage_widths: tuple[int, ...], width: int, dropout: float) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv3d(channels, width, 1) for channels in stage_widths)
        self.smooth = nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1), bias=False)
        self.norm = nn.BatchNorm3d(width)
        self.dropout = nn.Dropout3d(dropout)
        self.predict = nn.Conv3d(width, 2, 1)

    def forward(self, stages: list[Tensor], _windows: None) -> Tensor:
        merged = self.laterals[3](stages[3])
        for index in (2, 1, 0):
            level = self.laterals[index](stages[index])
            merged = level + F.interpolate(merged, level.shape[2:])
        return self.predict(self.dropout(F.relu(self.norm(self.smooth(merged)), inplace=True)))


class PlainCsj(CsjTask):
    """Takes `nine` clips from `nine_clips`. It shares the small heads and the losses with ours."""

    def __init__(self, model: ModelConfig, config: CsjConfig, clip: ClipConfig) -> None:
        super().__init__(R2D3D(model), config, clip)
        if self.pyramid is not None:
            width = self.pyramid.smooth.in_channels
            self.pyramid = PlainPyramid(self.backbone.widths, width, config.dropout)
        self.backbone = PlainBackbone(model)
        self.layout = torch.contiguous_format

    def use_layout(self, layout: torch.memory_format) -> PlainCsj:
        self.layout = layout
        return self.to(memory_format=layout)

    def copy_weights(self, ours: CsjTask) -> None:
        shapes = self.state_dict()
        self.load_state_dict({k: v.reshape(shapes[k].shape) for k, v in ours.state_dict().items()})

    def encode(self, batch: Batch) -> Maps:
        count = len(batch["nine"])
        maps = self.backbone(batch["nine"].flatten(0, 1).contiguous(memory_format=self.layout))
        by_sample = [stage.unflatten(0, (count, 9)) for stage in maps]
        return Maps(by_sample[-1][:, 8], [stage[:, :8].flatten(0, 1) for stage in by_sample], None)


def nine_clips(raw: Tensor, jittered: Tensor, orders: list[Tensor]) -> Tensor:
    """Two (3, T, H, W) versions of a clip, and each axis's (2, n) orders, to (9, 3, T, H, W)."""
    clips = [jittered]
    for axis, order in enumerate(orders, start=1):
        sources = torch.arange(raw.shape[axis]).view(order.shape[1], -1)[order].flatten(1)
        clips = [clip.index_select(axis, row) for clip in clips for row in sources]
    return torch.stack([*clips, raw])


def with_nine_clips(task: CsjTask, batch: Batch) -> Batch:
    """Adds what the baseline's loader would ship in place of our one uint8 clip."""
    raw, jittered = (
        task.normalise(batch["clip"], batch[name]).movedim(-1, 1)
        for name in ("raw_jitter", "jitter")
    )
    nine = [
        nine_clips(raw[i], jittered[i], [batch[f"order_{axis}"][i] for axis in "thw"])
        for i in range(len(raw))
    ]
    return {**batch, "nine": torch.stack(nine)}
