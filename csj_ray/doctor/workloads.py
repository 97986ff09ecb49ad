"""What a recipe trains, as something to time, and the time that all of it would take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name

from csj_ray.config.schema import Config
from csj_ray.config.training import Schedule
from csj_ray.features import declared
from csj_ray.graph.node import Node
from csj_ray.models.backbone import make_backbone
from csj_ray.models.r2d3d import BLOCKS
from csj_ray.nodes.kind import find_kind
from csj_ray.nodes.resources import workers_of
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.stream import Draw
from csj_ray.training.task import Task

# Kinds that are timed by the same function count as the first of them.
_TIMED = {name: kind.timed_by for name, kind in declared("KINDS").items() if kind.timed_by}
TIMED_AS = {
    name: next(first for first in _TIMED if _TIMED[first] == by) for name, by in _TIMED.items()
}
CPU_PASS = 2_900_000  # pixels times the kind's cost: a second or two, in a few gigabytes


@dataclass(frozen=True)
class Workload:
    name: str  # of its node
    kind: str
    config: Config

    @property
    def schedule(self) -> Schedule:
        schedule = find_kind(self.kind).schedule(self.config)
        assert schedule is not None
        return schedule

    @cached_property
    def make(self) -> Callable[[Draw], Sample]:
        return self._training()[0]

    def task(self) -> Task:
        return self._training()[1]

    def _training(self) -> tuple[Callable[[Draw], Sample], Task]:
        training_of = resolve_name(str(find_kind(self.kind).timed_by))
        return training_of(self.config, make_backbone(self.config.model))  # type: ignore[no-any-return]

    def clips_timed(self, device: str) -> int:
        """A micro-batch, or on a CPU as much of one as is quick to time."""
        most = self.schedule.micro_batch
        return most if device == "cuda" else min(most, max(int(CPU_PASS / self._pixels), 1))

    @property
    def cost(self) -> float:
        """Of a clip, in proportion to its arithmetic."""
        return self._pixels * sum(BLOCKS[self.config.model.depth]) * self.config.model.width**2

    def clips(self, videos: int) -> int:
        return self.schedule.steps(videos) * self.schedule.batch

    @property
    def _pixels(self) -> float:
        return find_kind(self.kind).cost * self.config.clip.frames * self.config.clip.size**2


def is_timed(node: Node) -> bool:
    return node.kind_name in TIMED_AS and node.kind.is_timed(node.config)


def workloads_of(nodes: Sequence[Node], videos: int) -> list[Workload]:
    """The longest first."""
    found = [Workload(n.name, n.kind_name, n.config) for n in nodes if is_timed(n)]
    return sorted(found, key=lambda each: -each.cost * each.clips(videos))


def to_time(workloads: Sequence[Workload]) -> list[Workload]:
    """The longest of each sort stands for the others."""
    timed: dict[str, Workload] = {}
    for each in workloads:
        timed.setdefault(TIMED_AS[each.kind], replace(each, kind=TIMED_AS[each.kind]))
    return list(timed.values())


def projected_seconds(
    workloads: Sequence[Workload], rates: Mapping[str, float], feed: float, videos: int, places: int
) -> dict[str, tuple[float, int]]:
    """Each node's seconds and workers, from one worker's clips a second by `to_time`'s kinds."""
    timed, projected = {each.kind: each for each in to_time(workloads)}, {}
    for each in workloads:
        model = timed[TIMED_AS[each.kind]]
        rate = min(rates[model.kind] * model.cost / each.cost, feed)
        workers = min(workers_of(find_kind(each.kind), each.config), places)
        projected[each.name] = each.clips(videos) / (workers * rate), workers
    return projected
