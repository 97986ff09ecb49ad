"""An image model with temporal stages on top."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from csj_ray.config.network import ModelConfig
from csj_ray.errors import UserError
from csj_ray.models.motion import MotionStages
from csj_ray.models.published import TEMPORAL
from csj_ray.models.published.backbones import FramePart, ImageModel

SIDE, CHANNELS = 12, 64  # of a frame's map, whatever the model and the size of its input


def motion_weight(share: Any) -> Any:
    return (share / (1 - share)) ** 0.5


class TemporalModel(ImageModel):
    """Its feature is the mean over frames, followed by the features of motion.

    Those start with no weight, so that it compares videos exactly as the image model does. Its
    further options are the `layer` that the maps come from, and the stages' `width`.
    """

    projection: Tensor  # random and fixed, so that maps can be cached before anything is trained
    centre: Tensor  # the usual map, which is mostly the code of each cell's position
    whitening: Tensor
    motion_share: Tensor  # of the squared length of a feature, about

    def __init__(
        self, config: ModelConfig, tensors: Mapping[str, Tensor] | None = None, source: str = ""
    ) -> None:
        super().__init__(config, tensors, source)
        self.layer, self.still_features = config.options["layer"], self.features
        sizes = getattr(self.model.config, "hidden_sizes", None)
        channels = sizes[self.layer - 1] if sizes else self.features
        draws = torch.randn(channels, CHANNELS, generator=torch.Generator().manual_seed(0))
        self.register_buffer("projection", draws / channels)
        self.register_buffer("centre", torch.zeros(SIDE, SIDE, CHANNELS))
        self.register_buffer("whitening", torch.eye(CHANNELS))
        self.register_buffer("motion_share", torch.zeros(()))
        self.stages = MotionStages(config.options["width"])
        self.features += 2 * self.stages.half_features

    @staticmethod
    def on(image: ImageModel, layer: int | None, width: int) -> TemporalModel:
        settings = image.model.config
        layers = len(getattr(settings, "hidden_sizes", ())) or settings.num_hidden_layers
        if layer and layer > layers:
            raise UserError(f"temporal.layer is {layer}, but the model has only {layers}.")
        options = image.config.options | {"layer": layer or layers // 2 + 1, "width": width}
        theirs = {n.removeprefix("model."): t for n, t in image.stored().items()}
        return TemporalModel(replace(image.config, name=TEMPORAL, options=options), theirs)

    def per_frame(self, frames: Tensor) -> Tensor:
        outputs = self.outputs(frames, output_hidden_states=True)
        hidden = outputs.hidden_states[self.layer]
        if hidden.dim() == 3:  # tokens, of which those of the patches come last
            patch = self.model.config.patch_size
            rows, columns = frames.shape[1] // patch, frames.shape[2] // patch
            hidden = hidden[:, -rows * columns :].unflatten(1, (rows, columns)).movedim(-1, 1)
        with torch.autocast(frames.device.type, enabled=False):
            projected = (hidden.movedim(1, -1).float() @ self.projection).movedim(-1, 1)
            maps = F.interpolate(projected, (SIDE, SIDE), mode="bilinear").movedim(1, -1)
        return torch.cat([self.feature_in(outputs), maps.flatten(1)], 1)

    def across_frames(self, clips: Tensor) -> Tensor:
        still = clips[..., : self.still_features].mean(1)
        maps = clips[..., self.still_features :].unflatten(-1, (SIDE, SIDE, CHANNELS))
        motion = self.stages(self.standardised(maps))
        weight = motion_weight(self.motion_share) / math.sqrt(motion.shape[1])
        return torch.cat([still, weight * still.norm(dim=1, keepdim=True) * motion], 1)

    def standardised(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            return (maps.float() - self.centre) @ self.whitening

    def fit_statistics(self, maps: Tensor) -> None:
        """From the (F, SIDE, SIDE, CHANNELS) maps of some frames."""
        self.centre.copy_(centre := maps.float().mean(0))
        variances, axes = torch.linalg.eigh((maps - centre).flatten(0, 2).T.cov())
        self.whitening.copy_(axes * (variances + 0.01 * variances.mean() + 1e-20).rsqrt())

    def frame_parts(self) -> list[FramePart]:
        (still,) = super().frame_parts()
        about, tensors = [still.about, self.layer, SIDE], [*still.tensors, self.projection]
        maps = FramePart(about, tensors, SIDE * SIDE * CHANNELS, "float16")
        return [still._replace(width=self.still_features), maps]
