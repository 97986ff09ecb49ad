"""The checkpoints of one node. The step number is the only data state in one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from csj_ray.errors import UserError
from csj_ray.models.tensor_file import DamagedFile, load_strictly, read_tensors, write_tensors
from csj_ray.models.weights import with_prefix
from csj_ray.storage import PARTIAL, Location
from csj_ray.training.step import Stepper

_NAME = re.compile(r"step-(\d+)\.safetensors")
_OPTIMIZER = "optimizer."


@dataclass
class State:
    step: int = 0  # steps taken
    history: list[dict[str, float]] = field(default_factory=list)  # the logged rows
    undecodable: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoints:
    folder: Location
    keep: int
    about: Mapping[str, Any]  # describes the backbone, so that a checkpoint can serve as weights

    def file(self, step: int) -> Location:
        return self.folder / f"step-{step:08}.safetensors"

    def steps(self) -> list[int]:
        """Newest first."""
        found = (_NAME.fullmatch(file.name) for file in self.folder.children())
        return sorted((int(match[1]) for match in found if match), reverse=True)

    def save(self, stepper: Stepper, state: State) -> None:
        tensors: dict[str, Tensor] = dict(stepper.task.state_dict())
        for index, moments in stepper.optimizer.state_dict()["state"].items():
            tensors |= {f"{_OPTIMIZER}{index}.{name}": value for name, value in moments.items()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise UserError(
                f"The weights are no longer finite at step {state.step}, so lower the learning "
                f"rate; {self.what_is_kept()}."
            )
        stored = vars(state) | {"undecodable": state.undecodable.copy()}  # a thread adds to it
        try:
            write_tensors(self.file(state.step), tensors, {**self.about, "state": stored})
        except OSError as error:
            raise type(error)(
                f"Could not write the checkpoint of step {state.step} ({error.strerror or error}); "
                f"{self.what_is_kept()}, and running again goes on from there."
            ) from error
        for step in self.steps()[self.keep :]:
            self.file(step).delete()

    def load_newest(self, stepper: Stepper, note: Callable[[str], None]) -> State:
        """Loads the newest whole checkpoint, and clears away whatever is newer but not whole."""
        for file in self.folder.children():
            if file.name.endswith(PARTIAL):
                note(
                    "A checkpoint was cut off while it was written. "
                    "The steps since the last whole one are lost."
                )
                file.delete()
        for step in self.steps():
            try:
                return self.load(step, stepper)
            except DamagedFile as error:
                note(f"{error} The steps since the last whole checkpoint are lost.")
                self.file(step).delete()
        return State()

    def load(self, step: int, stepper: Stepper) -> State:
        tensors, about = read_tensors(self.file(step))
        optimizer = stepper.optimizer
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        moments: dict[int, dict[str, Tensor]] = {}
        for name in with_prefix(tensors, _OPTIMIZER):
            _, number, moment = name.split(".")
            value, weight = tensors.pop(name), weights[int(number)]
            if moment != "step":  # fused Adam goes through memory in the weight's own order
                value = torch.empty_like(weight).copy_(value)
            moments.setdefault(int(number), {})[moment] = value
        load_strictly(stepper.task, tensors, str(self.file(step)))
        optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
        return State(**about["state"])

    def what_is_kept(self) -> str:
        steps = self.steps()
        return (
            f"the last whole checkpoint is {self.file(steps[0])}"
            if steps
            else "there is no checkpoint yet"
        )
