"""The settings of Constrained Spatiotemporal Jigsaw."""

from dataclasses import dataclass, field
from typing import Literal

from csj_ray.config.bounds import between, count, positive
from csj_ray.config.network import ClipConfig, JitterConfig
from csj_ray.config.section import Section

TaskName = Literal["lccd", "cspc", "clsc", "ccmr", "direct", "match", "contrast"]
Grid = tuple[int, int, int]  # along T, H and W


@dataclass
class LccdConfig:
    mask: Literal["gaussian", "binary"] = "gaussian"
    loss: Literal["mse", "l1", "cross_entropy"] = "mse"  # LCCS is binary with cross_entropy


@dataclass
class CspcConfig:
    classes: Literal[2, 4, 8] = 8


@dataclass
class ClscConfig:
    temperature: float = positive(0.07)
    features: int = count(128)


@dataclass
class CcmrConfig:
    measures: Literal["ld", "hd", "both"] = "both"


@dataclass
class ContrastConfig:
    weight: float = positive(20.0)  # of its loss; at 1, the noise of a few puzzles drowns it
    temperature: float = positive(0.2)
    motion_only: float = between(0.5, 0, 1)  # the chance that a second clip shows only what moves
    puzzle_share: float = between(0.25, 0.01, 1)  # of a micro-batch's clips; the rest only contrast


@dataclass
class CsjConfig(Section):
    NAME = "csj"

    tasks: tuple[TaskName, ...] = ("lccd", "cspc", "clsc", "ccmr")
    piece: Grid = (1, 4, 4)  # frames and pixels in a piece
    grid: Grid | None = None  # pieces in a clip, in place of `piece`
    degree: Literal[3, 4, 5] = 5  # runs on an axis; with the curriculum, at the end
    curriculum: bool = True
    adaptive_weights: bool = True
    flat_threshold: float = between(3.0, 0)  # grey levels of deviation below which an axis is flat
    still: bool = False  # a check for shortcuts: clips repeat one frame, so time has no order
    dropout: float = between(0.5, 0, 0.99)
    jitter: JitterConfig = field(default_factory=JitterConfig)
    lccd: LccdConfig = field(default_factory=LccdConfig)
    cspc: CspcConfig = field(default_factory=CspcConfig)
    clsc: ClscConfig = field(default_factory=ClscConfig)
    ccmr: CcmrConfig = field(default_factory=CcmrConfig)
    contrast: ContrastConfig = field(default_factory=ContrastConfig)

    def grid_of(self, clip: ClipConfig) -> Grid:
        frames, height, width = self.piece
        return self.grid or (clip.frames // frames, clip.size // height, clip.size // width)
