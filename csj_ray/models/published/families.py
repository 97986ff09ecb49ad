"""The architectures of transformers that serve as backbones, and how each is called."""

from dataclasses import dataclass, field
from typing import Any, Literal

_ANY_SIZE = {"interpolate_pos_encoding": True}


@dataclass(frozen=True)
class Family:
    # What sums a frame or a clip up: the class token, the model's `pooler_output`, or the mean.
    feature: Literal["token", "pooler", "mean"]
    call: dict[str, Any] = field(default_factory=dict)  # arguments of its forward pass
    build: dict[str, Any] = field(default_factory=dict)  # and of its constructor
    frames: str | None = None  # for a video model, its setting of a clip's length
    has_one_shape: bool = False  # whether its positions allow no other clips than its own
    unused: str | None = None  # a part that gives no features
    last_mlp: tuple[str, str] | None = None  # its layers, and the MLP whose sum ends each


# The poolers of ViT and DeiT are untrained, or missing, in their published files.
_VIT = Family("token", _ANY_SIZE, {"add_pooling_layer": False})
_DINO = Family("token", last_mlp=("encoder.layer", "mlp"))
FAMILIES = {
    "dinov2": _DINO,
    "dinov2_with_registers": _DINO,
    "dinov3_vit": Family("token"),
    "vit": _VIT,
    "deit": _VIT,
    "clip_vision_model": Family("pooler", _ANY_SIZE),
    "siglip_vision_model": Family("pooler", _ANY_SIZE),
    "resnet": Family("pooler"),
    "convnext": Family("pooler"),
    "convnextv2": Family("pooler"),
    "videomae": Family("mean", frames="num_frames", has_one_shape=True),
    "vjepa2": Family(
        "mean", {"skip_predictor": True}, frames="frames_per_clip", unused="predictor"
    ),
}
