"""The settings of Slow and Steady Feature Analysis, and of the small images that it takes."""

from dataclasses import dataclass, field
from typing import Literal

from csj_ray.config.bounds import added, between, count, idle, positive
from csj_ray.config.section import Section
from csj_ray.config.training import Schedule


@dataclass
class ImagesConfig(Section):
    NAME = "images"

    size: int = between(32, 8, 256)  # side of the square image, in pixels
    grey: bool = False
    # The centre is cropped to this width over height, before the resize. null keeps it all.
    aspect: float | None = field(default=1.0, metadata={"ge": 0.125, "le": 8})
    fps: float = positive(10.0)  # videos are resampled to it; folders of frames are taken to be


@dataclass
class LossConfig:
    """The softmax loss + weight x (R2 + steadiness x R3)."""

    supervised: bool = True  # without it, the loss is R2 + steadiness x R3 alone
    weight: float = between(0.3, 0)  # the paper's lambda; 0 is UNREG
    steadiness: float = between(1.0, 0)  # its lambda'; 0 is SFA
    distance: Literal["l2", "l1"] = "l2"  # l1 is SFA-1's
    pair_margin: float = positive(1.0)
    triplet_margin: float = between(1.0, 0)

    @property
    def uses_video(self) -> bool:
        return self.weight > 0 or not self.supervised


@dataclass
class MiningConfig:
    """A snippet is two runs of evenly spaced frames of one video, and tuples among them."""

    window: int = count(5)  # frames; those at most this far apart are neighbours
    run: int = between(4, 3, 32)  # frames in each run
    pairs: int = count(4)  # positive ones, in a snippet
    negatives_per_pair: int = count(3)
    triplets: int = count(4)
    negatives_per_triplet: int = count(1)

    @property
    def widest_spacing(self) -> int:
        """Of a positive triplet, which lies within the window if any three frames can."""
        return max(self.window // 2, 1)

    @property
    def shortest(self) -> int:
        """The fewest frames that hold a snippet."""
        return 2 * self.run - 1 + 2 * self.window


@dataclass
class CompletionConfig:
    queries: int = count(1000, least=0)  # 0 turns it off
    per_video: int = count(5, least=0)  # random frames of each query's video, among the candidates
    candidates: int | None = count(5000)  # those videos fill the pool up to this; null: all frames


@dataclass
class SsfaConfig(Schedule, Section):
    """A sample is one snippet and a few labelled stills."""

    NAME = "ssfa"
    FEWEST_STEPS = 300

    batch: int = count(32)
    micro_batch: int = count(32)
    lr: float = positive(0.01)
    weight_decay: float = between(5e-4, 0)
    workers: int | None = idle(count(1))
    optimizer: Literal["adam", "adamw", "sgd"] = added("sgd")
    momentum: float = between(0.9, 0.01, 0.999)
    network: str = "cnn"  # or "norb", or your own as "module:NAME"
    stills: int = count(2)  # in a sample
    labels_per_class: int | None = count(5)  # drawn by the seed; null takes all
    scored_stills: int = count(3)  # evenly spaced, from each video that is scored on
    video_share: float = between(1.0, 1e-6, 1)  # of the unlabelled videos, drawn by the seed
    neighbours: int = count(5)  # that vote in the k-NN accuracy
    monitor_every: int | None = count(None)  # steps from one k-NN accuracy to the next
    pretrained_rate: float = between(0.1, 0)  # of `lr`, for transferred layers; 0 freezes them
    loss: LossConfig = field(default_factory=LossConfig)
    mining: MiningConfig = field(default_factory=MiningConfig)
    completion: CompletionConfig = field(default_factory=CompletionConfig)
