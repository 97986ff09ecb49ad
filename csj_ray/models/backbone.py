"""What every backbone is, and how one is found by its name."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.errors import UserError, suggestion
from csj_ray.plugins import imported

BACKBONES = {
    "r2d3d": "csj_ray.models.r2d3d:R2D3D",
    "frames": "csj_ray.models.image_networks:FrameAverage",
    "image": "csj_ray.models.published.backbones:ImageModel",
    "video": "csj_ray.models.published.backbones:VideoModel",
    "temporal": "csj_ray.models.published.temporal:TemporalModel",
}


class Backbone(nn.Module):
    """It is built from the `model` settings alone, which its weights record."""

    features: int  # C
    # Of R, G and B from 0 to 1, by which clips are normalised for it.
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    lr_factor = 1.0  # its share of the learning rate in fine-tuning

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    def forward(self, clips: Tensor) -> Tensor:
        """(N, T, H, W, 3) normalised clips to (N, C) features."""
        raise NotImplementedError

    def per_frame(self, frames: Tensor) -> Tensor:
        """(F, H, W, 3) to (F, ...): any work that clips can share. Override it with the next."""
        return frames

    def across_frames(self, clips: Tensor) -> Tensor:
        """(N, T, ...) results of `per_frame` to (N, C) features."""
        return self.forward(clips)

    def encode_windows(self, frames: Tensor, windows: Tensor) -> Tensor:
        """(N, C) features of clips given as (N, T) indices into (F, H, W, 3) normalised frames."""
        picked = self.per_frame(frames).index_select(0, windows.flatten())
        return self.across_frames(torch.unflatten(picked, 0, windows.shape))

    def speed_up(self) -> None:
        """Trades all but its features, in fp32 on a CPU, for speed: it is never trained or stored
        afterwards."""

    def feature_maps(self, clips: Tensor) -> list[Tensor]:
        """The (N, C, t, h, w) output of each stage, if it has any. Only figures need them."""
        return []

    @classmethod
    def check_settings(cls, config: ModelConfig, clip: ClipConfig) -> None:
        """Refuses settings that it cannot work with, before a run starts."""
        make_backbone(config)

    def stored(self) -> dict[str, Tensor]:
        """Its tensors, as a file holds them."""
        return self.state_dict()

    @classmethod
    def restored(cls, config: ModelConfig, tensors: Mapping[str, Tensor], source: str) -> Backbone:
        """The inverse of `stored`. `source` names the file, for messages."""
        from csj_ray.models.tensor_file import load_strictly  # a step needs torch and NumPy alone

        backbone = make_backbone(config)
        named = {f"backbone.{name}": tensor for name, tensor in tensors.items()}
        load_strictly(backbone, named, source, "backbone.")
        return backbone


def backbone_class(name: str) -> type[Backbone]:
    """One of ours, or a user's own as "module:NAME". A file may name it, so it is not called."""
    if name not in BACKBONES and ":" not in name:
        raise UserError(f"There is no backbone '{name}'; {suggestion(name, BACKBONES)}")
    found = imported(BACKBONES.get(name, name), "backbone")
    if not (isinstance(found, type) and issubclass(found, Backbone)):
        raise UserError(f"'{name}' is not a subclass of csj_ray.Backbone.")
    return found


def make_backbone(config: ModelConfig) -> Backbone:
    backbone = backbone_class(config.name)(config)
    last = next(
        each for each in type(backbone).__mro__ if {"forward", "across_frames"} & {*vars(each)}
    )
    if (
        "across_frames" not in vars(last)
        and type(backbone).across_frames is not Backbone.across_frames
    ):
        raise UserError(
            f"The backbone '{config.name}' overrides `forward`, which evaluation would bypass; "
            "override `across_frames` instead."
        )
    if not hasattr(backbone, "features"):
        raise UserError(f"The backbone '{config.name}' must say how many `features` it has.")
    return backbone
