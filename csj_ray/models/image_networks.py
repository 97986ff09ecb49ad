"""Small networks from normalised images (N, C, S, S) to (N, `features`), and their backbone."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.config.network import ModelConfig
from csj_ray.errors import UserError, suggestion
from csj_ray.models.backbone import Backbone
from csj_ray.plugins import imported

LEAST_CONTRAST = 1.0  # grey levels; keeps a blank image blank


def normalised(pixels: Tensor) -> Tensor:
    """uint8 (N, S, S, C) as float (N, C, S, S), each image with mean 0 and deviation 1."""
    images = pixels.float().flatten(1)
    images = images - images.mean(1, keepdim=True)
    deviation = images.square().mean(1, keepdim=True).sqrt().clamp(min=LEAST_CONTRAST)
    return (images / deviation).view(pixels.shape).permute(0, 3, 1, 2)


def xavier(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class SmallCnn(nn.Module):
    features = 64

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 32, 5, padding=2)
        self.conv3 = nn.Conv2d(32, 64, 5, padding=2)
        self.linear = nn.Linear(64 * (size // 8) ** 2, self.features)
        xavier(self)

    def forward(self, images: Tensor) -> Tensor:
        # ReLU commutes with a maximum, and has a quarter of the work after it.
        maps = F.max_pool2d(self.conv1(images), 3, 2, ceil_mode=True).relu()
        for conv in (self.conv2, self.conv3):
            # There is no padding, but Inductor's gradient at the edge is wrong if it is counted.
            maps = F.avg_pool2d(conv(maps).relu(), 3, 2, ceil_mode=True, count_include_pad=False)
        return _in_fp32(self.linear, maps.flatten(1))


class NorbNetwork(nn.Module):
    features = 25

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(channels * size**2, 25)
        self.linear = nn.Linear(25, self.features)
        xavier(self)

    def forward(self, images: Tensor) -> Tensor:
        return _in_fp32(self.linear, self.hidden(images.flatten(1)).relu())


NETWORKS = {"cnn": SmallCnn, "norb": NorbNetwork}


def image_network(name: str, channels: int, size: int) -> nn.Module:
    """One of ours, or a user's own as "module:NAME"."""
    if name not in NETWORKS and ":" not in name:
        raise UserError(f"There is no network '{name}'; {suggestion(name, NETWORKS)}")
    network = (NETWORKS.get(name) or imported(name, "network"))(channels, size)
    if not isinstance(network, nn.Module) or not hasattr(network, "features"):
        raise UserError(f"'{name}' must give a torch module that says how many `features` it has.")
    return network


class FrameAverage(Backbone):
    """The mean over a clip's frames of an image network's features."""

    mean, std = (0.0, 0.0, 0.0), (1 / 255, 1 / 255, 1 / 255)  # each image is normalised by itself

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        options = {"network": "cnn", "channels": 3, "size": 32}
        for name in sorted(config.options.keys() - options.keys()):
            raise UserError(
                f"There is no setting model.options.{name}; {suggestion(name, options)}"
            )
        name, self.channels, self.size = (config.options.get(*each) for each in options.items())
        made = imported(name, "network") if ":" in name else nn.Module
        if not (isinstance(made, type) and issubclass(made, nn.Module)):  # a file may have named it
            raise UserError(
                f"'{name}' must be a subclass of torch's Module to serve as a backbone."
            )
        self.network = image_network(name, self.channels, self.size)
        self.features = cast(int, self.network.features)

    def forward(self, clips: Tensor) -> Tensor:
        features = self.per_frame(clips.flatten(0, 1))
        return self.across_frames(features.unflatten(0, (-1, clips.shape[1])))

    def per_frame(self, frames: Tensor) -> Tensor:
        if self.channels == 1:
            frames = 0.299 * frames[..., :1] + 0.587 * frames[..., 1:2] + 0.114 * frames[..., 2:]
        if (size := (self.size, self.size)) != frames.shape[1:3]:
            planes = F.interpolate(frames.movedim(3, 1), size, mode="bilinear", antialias=True)
            frames = planes.movedim(1, 3)
        features: Tensor = self.network(normalised(frames))
        return features.float()

    def across_frames(self, clips: Tensor) -> Tensor:
        return clips.mean(1)


def _in_fp32(layer: nn.Module, inputs: Tensor) -> Tensor:
    """The losses take differences of differences of features, which bf16 would round away."""
    with torch.autocast(inputs.device.type, enabled=False):
        outputs: Tensor = layer(inputs.float())
    return outputs
