"""How long, how fast and where things are trained."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from csj_ray.config.bounds import between, count, positive


@dataclass
class Schedule:
    """A cosine decay of the rate. The defaults are the paper's, for pretraining."""

    USUAL_EPOCHS: ClassVar[int] = 100
    FEWEST_STEPS: ClassVar[int] = 1000

    epochs: int | None = count(None)  # null: USUAL_EPOCHS, or FEWEST_STEPS if that is longer
    max_steps: int | None = count(None)  # the length of the whole schedule, in place of epochs
    clips_per_video: int = count(1)  # in an epoch
    batch: int = count(256)  # clips in a step, over all workers
    micro_batch: int = count(8)  # clips in a forward pass: what BatchNorm sees
    lr: float = positive(1e-4)
    weight_decay: float = between(1e-3, 0)
    workers: int | None = count(None)  # null: as many as train.workers that divide the batch

    @property
    def floor(self) -> int:
        """The fewest steps. A length that anyone has chosen has no floor."""
        return 0 if self.epochs or self.max_steps else self.FEWEST_STEPS

    def steps(self, videos: int) -> int:
        return self.max_steps or max(self.steps_in_epochs(videos), self.floor)

    def steps_in_epochs(self, videos: int) -> int:
        clips = (self.epochs or self.USUAL_EPOCHS) * self.clips_per_video * videos
        return math.ceil(clips / self.batch)


@dataclass
class ComputeConfig:
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"  # auto: bf16 where the hardware has it
    threads: int | None = count(None)  # torch threads of each worker; null shares out the cores
    decoders: int | None = count(None)  # decoding tasks of each worker; null shares out the rest
    compile: Literal["auto", True, False] = "auto"  # auto: on a GPU, if it repays its time
    deterministic: bool = False  # on a GPU too, resuming gives the same bits; it is slower

    def compiles_on(self, device: str) -> bool | Literal["auto"]:
        """On a CPU the compiled step is no quicker, so it must be asked for."""
        return self.compile if device == "cuda" else self.compile is True


@dataclass
class CheckpointConfig:
    every_steps: int = count(1000)
    every_seconds: float = positive(600.0)
    keep: int = count(2, least=2)  # a second one survives damage to the newest


@dataclass
class MonitorConfig:
    """Retrieval among training videos, as a sign that pretraining improves the features."""

    videos: int = count(1024, least=0)  # 0 turns it off
    every_steps: int = count(2000)
