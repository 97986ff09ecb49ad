"""Builds a stored backbone for a command, of which a short one would spend a tenth on that."""

from contextlib import nullcontext
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from csj_ray.models.backbone import Backbone
from csj_ray.models.weights import Weights


def quickly_built(weights: Weights) -> Backbone:
    """`weights.backbone()`, without drawing the random weights that it then replaces."""
    with _WithoutDraws() if weights.model.name == "r2d3d" else nullcontext():
        return weights.backbone()


class _WithoutDraws(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.normal_, nn.init.kaiming_uniform_):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})
