"""The settings of temporal stages, and of adapting."""

import re
from dataclasses import dataclass
from typing import Literal

from csj_ray.config.bounds import between, count, idle, positive
from csj_ray.config.schema import Config
from csj_ray.config.section import Section
from csj_ray.errors import UserError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass
class TemporalConfig(Section):
    """Temporal stages learn motion, without labels, from the cached maps of an image model."""

    NAME = "temporal"

    tasks: tuple[Literal["contrast", "arrow"], ...] = ("contrast", "arrow")
    """`contrast` tells a second clip of a video from other videos, and from itself played
    backwards. `arrow` tells whether a clip plays forwards."""
    clips: int = count(4)
    """The evenly spaced clips of each video whose frames are encoded, once, and trained on."""
    layer: int | None = count(None)
    """The layer, or stage, whose maps they take; null is just past the model's middle."""
    width: int = count(32, least=2)
    """The channels of the first stage. Motion gets four times as many features."""
    motion_share: float = between(0.1, 0.001, 0.99)
    """How much motion counts in a cosine between two features, where appearance is the rest."""
    temperature: float = positive(0.2)
    """The temperature of the contrastive loss."""


@dataclass
class AdaptConfig(Section):
    """`adapt` tries a frozen image model, and the same with temporal stages, and keeps the best."""

    NAME = "adapt"

    motion_shares: tuple[float, ...] = (0.1, 0.5, 0.9)
    """Trained stages are a candidate at each of these values of `temporal.motion_share`."""
    workers: int | None = idle(count(None))
    """The GPUs, or CPU processes, that share the videos; null is `train.workers`."""


def budget_seconds(config: Config) -> float:
    given = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d)", str(config.budget))
    if not given or not float(given[1]):
        raise UserError(f"budget is {config.budget!r}; give a time such as 90s, 30m or 2h.")
    return float(given[1]) * _SECONDS[given[2][0]]
