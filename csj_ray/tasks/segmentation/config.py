"""The settings of temporal action segmentation."""

from dataclasses import dataclass, field, replace
from typing import Literal

from csj_ray.config.bounds import between, count, idle, positive
from csj_ray.config.data import DataConfig
from csj_ray.config.network import JitterConfig
from csj_ray.config.section import Section
from csj_ray.config.training import Schedule

FEATURE_FILES = "features"  # the dataset's layout, when features/*.npy stand in for its videos


@dataclass
class TcnConfig:
    stages: int = count(4)
    layers: int = between(10, 1, 16)  # of a stage; each looks twice as far as the one before
    channels: int = count(64)
    dropout: float = between(0.5, 0, 0.99)


@dataclass
class TuningConfig:
    """Training the backbone and the MS-TCN end to end, on stretches of the videos."""

    epochs: int = count(50)  # each takes one stretch from every video
    max_steps: int | None = count(None)
    lr: float = positive(1e-4)
    clips: int = count(128)  # in a stretch: this bounds memory
    jitter: JitterConfig = field(
        default_factory=lambda: JitterConfig(probability=0.3, per_frame=False)
    )


@dataclass
class SegmentationConfig(Schedule, Section):
    NAME = "segmentation"

    epochs: int = count(50)
    batch: int = count(1)  # videos
    micro_batch: int = between(1, 1, 1)  # videos differ in length, so they pass one at a time
    lr: float = positive(5e-4)
    weight_decay: float = between(0.0, 0)
    data: DataConfig | None = idle(None)  # the long videos, if they are not the recipe's `data`
    train_videos: int | None = count(None)  # drawn by the seed; null takes all
    backbone: Literal["frozen", "finetuned"] = "frozen"
    tuning: TuningConfig = field(default_factory=TuningConfig)
    fps: float = positive(15.0)  # features in a second of video
    feature_stride: int = count(1)  # of feature files: 2 halves the 30 fps of 50Salads
    tcn: TcnConfig = field(default_factory=TcnConfig)
    smoothing: float = between(0.15, 0)  # the weight of the loss on neighbouring frames
    background: tuple[str, ...] = ("background",)  # labels that Edit and F1 leave out
    max_mismatch: int = idle(count(15, least=0))  # frames by which video and labels may differ

    def tuning_schedule(self) -> Schedule:
        tuning = self.tuning
        return replace(
            self, epochs=tuning.epochs, max_steps=tuning.max_steps, lr=tuning.lr, clips_per_video=1
        )
