"""R2D3D from one of timm's ResNets, whose tensors have the same names."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.errors import UserError
from csj_ray.models.r2d3d import R2D3D
from csj_ray.models.tensor_file import load_strictly

DEPTHS: dict[str, Literal[18, 34]] = {"resnet18": 18, "resnet34": 34}


def inflated(
    settings: dict[str, Any], tensors: Mapping[str, Tensor], name: str
) -> tuple[R2D3D, ClipConfig]:
    """A 3D kernel gets the 2D one as its middle frame: on a still clip, it is the ResNet."""
    trained_with = settings.get("pretrained_cfg", {})
    if settings["architecture"] not in DEPTHS:
        raise UserError(
            f"Of timm's models only {' and '.join(DEPTHS)} can be loaded, and {name} is a "
            f"{settings['architecture']}; choose a model of transformers instead."
        )
    colours = (tuple(trained_with.get(each, ())) for each in ("mean", "std"))
    if tuple(colours) != (R2D3D.mean, R2D3D.std):
        raise UserError(f"{name} lacks ImageNet's normalisation, which R2D3D has; choose another.")
    backbone = R2D3D(ModelConfig(DEPTHS[settings["architecture"]]))
    ours, found = backbone.state_dict(), {}
    for key, tensor in tensors.items():
        if key in ours and ours[key].dim() == 5 and tensor.dim() == 4:
            length = ours[key].shape[2]
            found[key] = torch.stack([tensor * (at == length // 2) for at in range(length)], 2)
        elif not key.startswith("fc."):
            found[key] = tensor
    load_strictly(backbone, found, name)
    # R2D3D's usual clips. The ResNet's 224 pixels would make each step four times as dear.
    return backbone, ClipConfig()
