"""The settings of fine-tuning and of the probe."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from csj_ray.config.bounds import added, between, count, positive
from csj_ray.config.network import JitterConfig
from csj_ray.config.schema import Config
from csj_ray.config.section import Section
from csj_ray.config.training import Schedule
from csj_ray.models.published import IMAGE, TEMPORAL, VIDEO

if TYPE_CHECKING:
    from csj_ray.datasets import VideoTable


@dataclass
class ClassifyConfig(Schedule):
    FEWEST_STEPS = 300

    batch: int = count(512)
    micro_batch: int = count(64)
    lr: float = positive(1e-3)
    jitter: JitterConfig = field(
        default_factory=lambda: JitterConfig(probability=0.3, per_frame=False)
    )


@dataclass
class FinetuneConfig(ClassifyConfig, Section):
    """Fine-tuning trains the whole network, with a new linear layer, on labelled videos."""

    NAME = "finetune"
    USUAL_EPOCHS = 300

    crops: Literal[1, 10] = 10
    """The crops at test time: the centre alone, or the centre and corners, with their mirror
    images unless `clip.flip` is off."""
    dropout: float = between(0.5, 0, 0.99)
    """The dropout before the linear layer."""
    backbone_lr_factor: float | None = added(positive(None))
    """The backbone learns at this times `lr`. null is 0.03 for a published image or video model,
    and 1 for R2D3D."""


@dataclass
class ProbeConfig(ClassifyConfig, Section):
    """The linear probe trains one layer on the features of a frozen network."""

    NAME = "probe"

    weight_decay: float = between(1e-4, 0)
    lr_factors: tuple[float, ...] = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
    """One head trains at each of these times `lr`, and the best on validation videos is tested.
    With few labels there is one head, at `lr` unless this names a single other factor."""
    cached: bool | None = added(None)
    """Whether it trains on features that are computed once, without augmentation; null does for
    published models, unless `probe.jitter` is changed."""
    crops: Literal[1, 10] | None = None
    """The crops at test time, as in fine-tuning; null is 1 if it is `cached`, and otherwise 10."""
    clips: int | None = added(count(None))
    """The evenly spaced clips that stand for a video; null is 10 if it is `cached`, and otherwise
    half-overlapping ones that cover the video."""


def probe_settings(config: Config) -> ProbeConfig:
    """With what the user left open filled in."""
    given = ProbeConfig.of(config)
    is_costly = config.model.name in (IMAGE, TEMPORAL, VIDEO)
    is_usual = is_costly and given.jitter == ProbeConfig().jitter
    if is_usual if given.cached is None else given.cached:
        return replace(given, cached=True, crops=given.crops or 1, clips=given.clips or 10)
    return replace(given, cached=None, crops=given.crops or 10)


def probe_factors(config: Config) -> tuple[float, ...]:
    """Few labels are all spent on training, which leaves none to choose a rate by."""
    factors = ProbeConfig.of(config).lr_factors
    return (1.0,) if config.has_few_labels and factors == ProbeConfig.lr_factors else factors


def probe_training(videos: VideoTable, config: Config) -> VideoTable:
    """With several heads, the other videos choose among them. A cached probe trains on both."""
    spares = len(probe_factors(config)) > 1 and not probe_settings(config).cached
    return videos.hold_out(config.validation_share)[0] if spares else videos
