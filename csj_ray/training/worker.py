"""One of the processes that run a node: its device, its peers and its CPU workers."""

from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import distributed

from csj_ray.datasets import Problem
from csj_ray.parallel import Mapper
from csj_ray.training.journal import Journal


@dataclass
class Worker:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    precision: str = "fp32"
    mapper: Mapper = map
    journal: Journal = field(default_factory=Journal)
    rank: int = 0
    world: int = 1
    peers: Any = None  # a gloo group: talking through it never waits for a GPU
    compile: bool | Literal["auto"] = False  # auto: if that is quicker, and the run repays it
    undecodable: dict[str, str] = field(default_factory=dict)  # videos met in mid-run, and why

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    def gather[Value](self, value: Value) -> list[Value]:
        """Every worker's value, for the chief. The others get an empty list."""
        if self.world == 1:
            return [value]
        values: list[Any] | None = [None] * self.world if self.is_chief else None
        distributed.gather_object(value, values, group=self.peers)
        return values or []

    def from_chief[Value](self, value: Value) -> Value:
        """The chief's value, for every worker."""
        values = [value]
        if self.world > 1:
            distributed.broadcast_object_list(values, 0, self.peers)
        return values[0]

    def from_all[Value](self, value: Value) -> list[Value]:
        """Every worker's value, for every worker."""
        return self.from_chief(self.gather(value))

    def skip(self, problem: Problem) -> None:
        """Records a video that turned out to be broken. The prefetching thread may call it."""
        if problem.path not in self.undecodable:
            self.undecodable[problem.path] = problem.reason
            self.journal.note(
                f"Could not decode {problem.path} ({problem.reason}); it is left out."
            )

    def pool_undecodable(self) -> None:
        """Lets the chief know of the broken videos that the others met."""
        for theirs in self.gather(self.undecodable.copy())[1:]:
            for path, reason in theirs.items():
                self.skip(Problem(path, reason))
