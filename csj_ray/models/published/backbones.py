"""Image and video models of transformers, as backbones."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from torch import Tensor

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.errors import UserError
from csj_ray.models.backbone import Backbone
from csj_ray.models.published import library
from csj_ray.models.tensor_file import load_strictly

_MODEL = "model."


class Published(Backbone):
    """Its options are the model's `config`, and its `mean` and `std`."""

    lr_factor = 0.03  # at the rate that a new head needs, it forgets what it has learnt

    def __init__(
        self, config: ModelConfig, tensors: Mapping[str, Tensor] | None = None, source: str = ""
    ) -> None:
        super().__init__(config)
        settings = _settings(config)
        self.family, self.model = (
            library.family_of(settings),
            library.build(settings, tensors, source),
        )
        self.mean, self.std = (tuple(config.options[name]) for name in ("mean", "std"))
        sizes = getattr(self.model.config, "hidden_sizes", None)
        self.features = sizes[-1] if sizes else self.model.config.hidden_size

    @classmethod
    def check_settings(cls, config: ModelConfig, clip: ClipConfig) -> None:
        family = library.family_of(settings := _settings(config))
        if family.has_one_shape:
            own = library.configuration(settings)
            frames, size = getattr(own, str(family.frames)), own.image_size
            if (clip.frames, clip.size) != (frames, size):
                raise UserError(
                    f"This model takes only clip.frames={frames} and clip.size={size}, "
                    f"not {clip.frames} and {clip.size}; leave them to it."
                )

    @classmethod
    def restored(cls, config: ModelConfig, tensors: Mapping[str, Tensor], source: str) -> Self:
        theirs = {n.removeprefix(_MODEL): t for n, t in tensors.items() if n.startswith(_MODEL)}
        backbone = cls(config, theirs, source)
        ours = {name: tensor for name, tensor in tensors.items() if not name.startswith(_MODEL)}
        load_strictly(backbone, backbone.model.state_dict(prefix=_MODEL) | ours, source)
        return backbone

    def stored(self) -> dict[str, Tensor]:
        ours = {n: tensor for n, tensor in self.state_dict().items() if not n.startswith(_MODEL)}
        return ours | {_MODEL + n: t for n, t in library.published_tensors(self.model).items()}

    def outputs(self, pixels: Tensor, **more: Any) -> Any:
        return self.model(pixels.movedim(-1, -3), **self.family.call, **more)

    def feature_in(self, outputs: Any) -> Tensor:
        if self.family.feature == "pooler":
            feature: Tensor = outputs.pooler_output.flatten(1)
            return feature.float()
        tokens: Tensor = outputs.last_hidden_state
        return tokens[:, 0].float() if self.family.feature == "token" else tokens.float().mean(1)


class FramePart(NamedTuple):
    """Some of the columns that `per_frame` gives, with all that decides them."""

    about: Any  # JSON
    tensors: list[Tensor]
    width: int
    dtype: str = "float32"  # that they are cached in


class ImageModel(Published):
    """The mean over a clip's frames of an image model's features."""

    def forward(self, clips: Tensor) -> Tensor:
        frames = self.per_frame(clips.flatten(0, 1))
        return self.across_frames(frames.unflatten(0, (-1, clips.shape[1])))

    def per_frame(self, frames: Tensor) -> Tensor:
        return self.feature_in(self.outputs(frames))

    def across_frames(self, clips: Tensor) -> Tensor:
        return clips.mean(1)

    def speed_up(self) -> None:
        # Only the class token leaves the last layer, so the others skip its MLP. The result for
        # the one is added to them all.
        if type(self) is ImageModel and self.family.last_mlp:
            layers, mlp = self.family.last_mlp
            last = self.model.get_submodule(layers)[-1].get_submodule(mlp)
            last.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])

    def frame_parts(self) -> list[FramePart]:
        about = [_settings(self.config), self.mean, self.std]
        return [FramePart(about, list(self.model.state_dict().values()), self.features)]


class VideoModel(Published):
    def forward(self, clips: Tensor) -> Tensor:
        return self.feature_in(self.outputs(clips))


def _settings(config: ModelConfig) -> dict[str, Any]:
    if not config.options.keys() >= {"config", "mean", "std"}:
        raise UserError(
            f"model.name={config.name} comes from a published model; name one as "
            "weights=hf:OWNER/MODEL instead."
        )
    return dict(config.options["config"])
