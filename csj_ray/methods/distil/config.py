"""The settings of distillation."""

from dataclasses import dataclass, field

from csj_ray.config.bounds import between, count, positive
from csj_ray.config.network import JitterConfig
from csj_ray.config.section import Section


@dataclass
class DistilConfig(Section):
    """Distillation trains a network, without labels, to give the features of a teacher."""

    NAME = "distil"

    teacher: str | None = None
    """The teacher, named as `weights` would be. It sees clips of its own size and length."""
    clips: int = count(4)
    """The evenly spaced clips of each video that the teacher encodes, once, before training."""
    weight: float = positive(1.0)
    """The weight of its loss, beside that of another method."""
    relation_weight: float = between(1.0, 0)
    """The weight of finding the same clips of a micro-batch alike as the teacher does, where
    predicting each clip's feature has 1."""
    temperature: float = positive(0.1)
    """The temperature of the softmax over the other clips of a micro-batch."""
    jitter: JitterConfig = field(
        default_factory=lambda: JitterConfig(hue=0.1, probability=0.8, per_frame=False)
    )
