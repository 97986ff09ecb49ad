"""The settings of Slow and Steady Feature Analysis, and of the small images that it takes."""

from dataclasses import dataclass, field
from typing import Literal

from csj_ray.config.bounds import added, between, count, idle, positive
from csj_ray.config.section import Section
from csj_ray.config.training import Schedule


@dataclass
class ImagesConfig(Section):
    """The small images that `sequences` and `stills` nodes make for SSFA."""

    NAME = "images"

    size: int = between(32, 8, 256)
    """The side of the square image, in pixels."""
    grey: bool = False
    """Whether images lose their colour."""
    aspect: float | None = field(default=1.0, metadata={"ge": 0.125, "le": 8})
    """The centre is cropped to this width over height before it is resized; null keeps it all."""
    fps: float = positive(10.0)
    """The rate that videos are resampled to. Folders of frames are taken to have it."""


@dataclass
class LossConfig:
    """The softmax loss + weight x (R2 + steadiness x R3)."""

    supervised: bool = True
    """Without it, the loss is R2 + `steadiness` x R3 alone, and no labels are needed."""
    weight: float = between(0.3, 0)
    """The paper's lambda. 0 gives its baseline UNREG."""
    steadiness: float = between(1.0, 0)
    """The paper's lambda prime. 0 gives its baseline SFA."""
    distance: Literal["l2", "l1"] = "l2"
    """The distance between features. The baseline SFA-1 has `l1`."""
    pair_margin: float = positive(1.0)
    """The distance beyond which a negative pair costs nothing."""
    triplet_margin: float = between(1.0, 0)
    """The distance beyond which a negative triplet costs nothing."""

    @property
    def uses_video(self) -> bool:
        return self.weight > 0 or not self.supervised


@dataclass
class MiningConfig:
    """A snippet is two runs of evenly spaced frames of one video, and tuples among them."""

    window: int = count(5)
    """Frames at most this many apart are neighbours."""
    run: int = between(4, 3, 32)
    """The number of frames in each run."""
    pairs: int = count(4)
    """The positive pairs in a snippet."""
    negatives_per_pair: int = count(3)
    """The negative pairs for each positive one."""
    triplets: int = count(4)
    """The positive triplets in a snippet."""
    negatives_per_triplet: int = count(1)
    """The negative triplets for each positive one."""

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
    """Sequence completion, which scores how well two frames' features predict the third's."""

    queries: int = count(1000, least=0)
    """The number of triplets to complete; 0 turns the score off."""
    per_video: int = count(5, least=0)
    """The random frames of each query's video that are among the candidates."""
    candidates: int | None = count(5000)
    """The queries' videos fill the pool up to this many frames; null takes all of the split."""


@dataclass
class SsfaConfig(Schedule, Section):
    """Slow and Steady Feature Analysis. A sample is one snippet and a few labelled stills."""

    NAME = "ssfa"
    FEWEST_STEPS = 300

    batch: int = count(32)
    micro_batch: int = count(32)
    lr: float = positive(0.01)
    weight_decay: float = between(5e-4, 0)
    workers: int | None = idle(count(1))
    """The GPUs, or CPU processes, that train together. Several need a smaller `micro_batch`."""
    optimizer: Literal["adam", "adamw", "sgd"] = added("sgd")
    momentum: float = between(0.9, 0.01, 0.999)
    network: str = "cnn"
    """`cnn`, `norb`, or your own as `module:NAME`."""
    stills: int = count(2)
    """The labelled images in a sample."""
    labels_per_class: int | None = count(5)
    """The labelled images of each class, drawn by the seed from different videos; null takes
    all."""
    scored_stills: int = count(3)
    """The evenly spaced frames that are scored from each video."""
    video_share: float = between(1.0, 1e-6, 1)
    """The share of the unlabelled videos to train on, drawn by the seed."""
    neighbours: int = count(5)
    """The number of neighbours that vote in the k-NN accuracy."""
    monitor_every: int | None = count(None)
    """The steps between two measurements of the k-NN accuracy; null takes none in training."""
    pretrained_rate: float = between(0.1, 0)
    """The share of `lr` that a `transfer` node gives to transferred layers; 0 freezes them."""
    loss: LossConfig = field(default_factory=LossConfig)
    mining: MiningConfig = field(default_factory=MiningConfig)
    completion: CompletionConfig = field(default_factory=CompletionConfig)
