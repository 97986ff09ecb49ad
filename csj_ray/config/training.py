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

    epochs: int | None = count(None)
    """The length of training; null is the usual number, or more if that gives too few steps."""
    max_steps: int | None = count(None)
    """The length of training in steps, in place of `epochs`."""
    clips_per_video: int = count(1)
    """The clips that an epoch draws for each video."""
    batch: int = count(256)
    """The samples in a step, over all workers."""
    micro_batch: int = count(8)
    """The samples in one forward pass, which is what BatchNorm sees. Times `workers`, it must
    divide `batch`."""
    lr: float = positive(1e-4)
    """The learning rate, which decays to 0 along a cosine."""
    weight_decay: float = between(1e-3, 0)
    """The weight decay. Only `adamw` decouples it from the gradient."""
    optimizer: Literal["adam", "adamw", "sgd"] = added("adam")
    """The optimiser. `sgd` has Nesterov's momentum."""
    momentum: float = added(between(0.9, 0.01, 0.999))
    """The momentum of SGD, or Adam's first beta."""
    warmup_steps: int = added(count(0, least=0))
    """The steps over which the rate rises evenly to the cosine's."""
    clip_grad_norm: float | None = added(positive(None))
    """The largest norm of all gradients together; null sets no limit."""
    decay_norms_and_biases: bool = added(True)
    """If false, only matrices and kernels have weight decay."""
    workers: int | None = idle(count(None))
    """The GPUs, or CPU processes, that train together. null is 1 for pretraining, and elsewhere as
    many of `train.workers` as divide the batch."""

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
    """The hardware, and how it is used."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes GPUs if there are any. More than 8 workers train on CPUs only if this is
    `cpu`."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` is bf16 where the hardware has it, and otherwise fp32."""
    threads: int | None = count(None)
    """The torch threads of each worker; null shares out the cores."""
    decoders: int | None = count(None)
    """The decoding tasks of each worker; null shares out the remaining cores."""
    compile: Literal["auto", True, False] = "auto"
    """Whether to compile the training step. `auto` does so on a GPU, if that repays its time."""
    deterministic: bool = False
    """Makes a resumed run on a GPU give the same bits as an unbroken one. It is slower."""

    def compiles_on(self, device: str) -> bool | Literal["auto"]:
        """On a CPU the compiled step is no quicker, so it must be asked for."""
        return self.compile if device == "cuda" else self.compile is True


@dataclass
class CheckpointConfig:
    """When training is saved, so that it can go on after a stop."""

    every_steps: int = count(1000)
    """The most steps between two checkpoints."""
    every_seconds: float = positive(600.0)
    """The most seconds between two checkpoints."""
    keep: int = count(2, least=2)
    """The number of checkpoints to keep. A second one survives damage to the newest."""


@dataclass
class MonitorConfig:
    """Retrieval among training videos, as a sign that pretraining improves the features."""

    videos: int = count(1024, least=0)
    """The most training videos that it uses; 0 turns it off."""
    every_steps: int = count(2000)
    """The number of steps between two measurements."""
