"""The settings of temporal action segmentation."""

from dataclasses import dataclass, field, replace
from typing import Literal

from csj_ray.config.bounds import between, count, idle, positive
from csj_ray.config.data import DataConfig
from csj_ray.config.network import JitterConfig
from csj_ray.config.section import Section
from csj_ray.config.training import Schedule

FEATURE_FILES = "features"  # the dataset's layout, when features/*.npy stand in for its videos
BACKGROUND = "background"  # the class of the frames that a table of times leaves out


@dataclass
class TcnConfig:
    """The MS-TCN, which labels each moment from the backbone's features."""

    stages: int = count(4)
    """The number of stages. Each refines the prediction of the one before."""
    layers: int = between(10, 1, 16)
    """The layers of a stage. Each looks twice as far as the one before."""
    channels: int = count(64)
    """The channels of each layer."""
    dropout: float = between(0.5, 0, 0.99)
    """The dropout in each layer."""


@dataclass
class TuningConfig:
    """Training the backbone and the MS-TCN end to end, on stretches of the videos."""

    epochs: int = count(50)
    """The length of this phase. An epoch takes one stretch from every video."""
    max_steps: int | None = count(None)
    """The length of this phase in steps, in place of `epochs`."""
    lr: float = positive(1e-4)
    """The learning rate of this phase."""
    clips: int = count(128)
    """The clips in a stretch, which bounds memory."""
    jitter: JitterConfig = field(
        default_factory=lambda: JitterConfig(probability=0.3, per_frame=False)
    )


@dataclass
class SegmentationConfig(Schedule, Section):
    """Temporal action segmentation labels every frame of long videos."""

    NAME = "segmentation"

    epochs: int = count(50)
    """The number of passes over the training videos."""
    batch: int = count(1)
    """The videos in a step. It must be a multiple of `workers`."""
    micro_batch: int = between(1, 1, 1)
    """Always 1: videos differ in length, so they pass one at a time."""
    lr: float = positive(5e-4)
    weight_decay: float = between(0.0, 0)
    data: DataConfig | None = idle(None)
    """The long videos, if they are not the recipe's `data`."""
    train_videos: int | None = count(None)
    """The most videos to train on, drawn by the seed; null takes all."""
    backbone: Literal["frozen", "finetuned"] = "frozen"
    """`finetuned` first trains the backbone and the MS-TCN together, as `tuning` says."""
    tuning: TuningConfig = field(default_factory=TuningConfig)
    fps: float = positive(15.0)
    """The features in a second of video, rounded to a whole number of frames apart."""
    feature_stride: int = count(1)
    """Takes every so many features of a feature file: 2 brings 50Salads to 15 a second."""
    tcn: TcnConfig = field(default_factory=TcnConfig)
    smoothing: float = between(0.15, 0)
    """The weight of the loss on changes between neighbouring frames."""
    background: tuple[str, ...] = (BACKGROUND,)
    """The labels that the Edit and F1 scores leave out."""
    max_mismatch: int = idle(count(15, least=0))
    """The most frames by which a video and its labels may differ in length."""

    def tuning_schedule(self) -> Schedule:
        tuning = self.tuning
        return replace(
            self, epochs=tuning.epochs, max_steps=tuning.max_steps, lr=tuning.lr, clips_per_video=1
        )
