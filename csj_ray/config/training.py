"""How long, how fast and where things are trained."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from csj_ray.config.bounds import added, between, count, idle, positive
from csj_ray.errors import UserError


@dataclass
class Schedule:
    """An optimiser, with a cosine decay of its rate. The defaults are CSJ's pretraining."""

    USUAL_EPOCHS: ClassVar[int] = 100
    FEWEST_STEPS: ClassVar[int] = 1000

    epochs: int | None = count(None)  # null: USUAL_EPOCHS, or FEWEST_STEPS if that is longer
    max_steps: int | None = count(None)  # the length of the whole schedule, in place of epochs
    clips_per_video: int = count(1)  # in an epoch
    batch: int = count(256)  # clips in a step, over all workers
    micro_batch: int = count(8)  # clips in a forward pass: what BatchNorm sees
    lr: float = positive(1e-4)
    weight_decay: float = between(1e-3, 0)
    optimizer: Literal["adam", "adamw", "sgd"] = added("adam")  # SGD is Nesterov's
    momentum: float = added(between(0.9, 0.01, 0.999))  # SGD's, or Adam's first beta
    warmup_steps: int = added(count(0, least=0))  # over which the rate rises to the cosine's
    clip_grad_norm: float | None = added(positive(None))  # of all gradients together
    decay_norms_and_biases: bool = added(True)
    workers: int | None = idle(count(None))  # null: as many as train.workers that divide the batch

    @property
    def floor(self) -> int:
        """The fewest steps. A length that anyone has chosen has no floor."""
        return 0 if self.epochs or self.max_steps else self.FEWEST_STEPS

    def steps(self, videos: int) -> int:
        return self.max_steps or max(self.steps_in_epochs(videos), self.floor)

    def steps_in_epochs(self, videos: int) -> int:
        clips = (self.epochs or self.USUAL_EPOCHS) * self.clips_per_video * videos
        return math.ceil(clips / self.batch)

    def lr_at(self, step: int, steps: int) -> float:
        warmth = min((step + 1) / (self.warmup_steps + 1), 1)
        return self.lr * (1 + math.cos(math.pi * step / steps)) / 2 * warmth

    def in_effect(self, values: dict[str, Any]) -> dict[str, Any]:
        values["epochs"] = self.epochs or self.USUAL_EPOCHS
        if self.max_steps:
            del values["epochs"], values["clips_per_video"]
        return values

    def check(self, section: str) -> None:
        workers = self.workers or 1
        if self.batch % (self.micro_batch * workers):
            raise UserError(
                f"{section}.batch={self.batch} does not divide among {section}.workers={workers} "
                f"in micro-batches of {section}.micro_batch={self.micro_batch}; make it a "
                f"multiple of {self.micro_batch * workers}."
            )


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
