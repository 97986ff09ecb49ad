"""Reads the R2D3D backbone out of a checkpoint of DPC or MemDPC."""

import re

from torch import Tensor

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.errors import UserError
from csj_ray.models.r2d3d import R2D3D
from csj_ray.models.torch_file import read_state_dict
from csj_ray.storage import Location

_PER_FRAME = re.compile(r"backbone\.(conv1|layer[12])\.")


def read_dpc(file: Location) -> tuple[ModelConfig, ClipConfig, dict[str, Tensor]]:
    """The files say nothing of their clips, so they get our defaults."""
    data = file.read_bytes()
    try:
        named = {name.removeprefix("module."): it for name, it in read_state_dict(data).items()}
    except Exception as error:
        raise UserError(
            f"{file} is neither a csj-ray file nor a DPC or MemDPC checkpoint that holds only "
            f"tensors and plain values ({type(error).__name__})."
        ) from error
    tensors = {
        name: tensor.squeeze(2) if tensor.dim() == 5 and _PER_FRAME.match(name) else tensor
        for name, tensor in named.items()
        if name.startswith("backbone.")
    }
    first, last = "backbone.conv1.weight", "backbone.layer4.0.conv1.weight"
    if missing := [name for name in (first, last) if name not in tensors]:
        raise UserError(f"Cannot load {file}: '{missing[0]}' is missing.")
    model = ModelConfig(
        depth=34 if any(name.startswith("backbone.layer3.5.") for name in tensors) else 18,
        width=len(tensors[first]),
        last_width=len(tensors[last]),
        final_relu=False,
    )
    if not any(name.endswith("running_mean") for name in tensors):
        # DPC normalised by each batch. Fresh statistics stand in until they are calibrated.
        tensors |= {f"backbone.{name}": value for name, value in R2D3D(model).named_buffers()}
    return model, ClipConfig(), tensors
