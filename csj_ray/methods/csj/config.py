"""The settings of Constrained Spatiotemporal Jigsaw."""

from dataclasses import dataclass, field
from typing import Literal

from csj_ray.config.bounds import added, between, count, positive
from csj_ray.config.network import ClipConfig, JitterConfig
from csj_ray.config.section import Section

TaskName = Literal["lccd", "cspc", "clsc", "ccmr", "direct", "match", "contrast"]
Grid = tuple[int, int, int]  # along T, H and W


@dataclass
class LccdConfig:
    """The task that finds where the two largest continuous cuboids are."""

    mask: Literal["gaussian", "binary"] = "gaussian"
    """The target inside a cuboid: a Gaussian about its centre, or all ones."""
    loss: Literal["mse", "l1", "cross_entropy"] = "mse"
    """The loss on the masks. The paper's LCCS is `cross_entropy` with the `binary` mask."""


@dataclass
class CspcConfig:
    """The task that tells along which axes the two cuboids are out of order."""

    classes: Literal[2, 4, 8] = 8
    """8 tells each axis apart, 4 tells time from space, and 2 notices any change."""


@dataclass
class ClscConfig:
    """The task that picks the correctly ordered shuffle by its likeness to the raw clip."""

    temperature: float = positive(0.07)
    """The temperature of the contrastive loss."""
    features: int = count(128)
    """The size of the projection in which clips are compared."""


@dataclass
class CcmrConfig:
    """The task that regresses how continuous a shuffled clip is."""

    measures: Literal["ld", "hd", "both"] = "both"
    """`ld` is the cuboids' share of the volume, and `hd` each axis's share of inverted pairs."""


@dataclass
class ContrastConfig:
    """The task that tells a second clip of a video from other videos. It is not in the paper."""

    weight: float = positive(20.0)
    """The weight of its loss, where each other task has 1. At 1, the puzzles' noise drowns it."""
    temperature: float = positive(0.2)
    """The temperature of the contrastive loss."""
    motion_only: float = between(0.5, 0, 1)
    """The chance that the second clip has its mean over time removed, so that only motion shows."""
    puzzle_share: float = between(0.25, 0.01, 1)
    """The share of a micro-batch's clips that also get a puzzle."""
    nearby: float | None = added(positive(None))
    """The second clip starts within so many seconds of the first, and other clips that near are no
    negatives. null is 10 for spans and long recordings, and no limit for a dataset of clips."""


@dataclass
class CsjConfig(Section):
    """Constrained Spatiotemporal Jigsaw."""

    NAME = "csj"

    tasks: tuple[TaskName, ...] = ("lccd", "cspc", "clsc", "ccmr")
    """The tasks to train on. The default is the paper's four."""
    piece: Grid = (1, 4, 4)
    """The frames, height and width of one piece of the puzzle."""
    grid: Grid | None = None
    """The number of pieces along time, height and width, in place of `piece`."""
    degree: Literal[3, 4, 5] = 5
    """The number of runs that each axis is cut into; with the curriculum, at the end."""
    curriculum: bool = True
    """Whether the degree rises from 3 as training goes on."""
    adaptive_weights: bool = True
    """Whether the tasks' weights are learnt. Otherwise each is 1."""
    flat_threshold: float = between(3.0, 0)
    """An axis is not shuffled if its grey level, of 255, has a smaller standard deviation."""
    still: bool = False
    """Makes each clip repeat one frame, to check that nothing but the video shows its order."""
    dropout: float = between(0.5, 0, 0.99)
    """The dropout before the last layer of each head."""
    jitter: JitterConfig = field(default_factory=JitterConfig)
    lccd: LccdConfig = field(default_factory=LccdConfig)
    cspc: CspcConfig = field(default_factory=CspcConfig)
    clsc: ClscConfig = field(default_factory=ClscConfig)
    ccmr: CcmrConfig = field(default_factory=CcmrConfig)
    contrast: ContrastConfig = field(default_factory=ContrastConfig)

    def grid_of(self, clip: ClipConfig) -> Grid:
        frames, height, width = self.piece
        return self.grid or (clip.frames // frames, clip.size // height, clip.size // width)
