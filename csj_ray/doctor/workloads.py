"""What a recipe trains, as something to time, and the time that all of it would take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from csj_ray.config.schema import Config
from csj_ray.config.training import Schedule
from csj_ray.evaluation.classifiers import Finetune
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.methods.csj.task import CsjTask
from csj_ray.models.r2d3d import BLOCKS, R2D3D
from csj_ray.nodes.kinds import KINDS
from csj_ray.orchestration.node import Node
from csj_ray.orchestration.resources import workers_of
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.labelled import labelled_sample
from csj_ray.sampling.stream import Draw
from csj_ray.training.task import Task

TIMED_AS = {"pretrain": "pretrain", "finetune": "finetune", "probe": "finetune"}
CLASSES = 101
CPU_PASS = 2_900_000  # pixels times the kind's cost: a second or two, in a few gigabytes


@dataclass(frozen=True)
class Workload:
    name: str  # of its node
    kind: str
    config: Config

    @property
    def schedule(self) -> Schedule:
        schedule = KINDS[self.kind].schedule(self.config)
        assert schedule is not None
        return schedule

    @property
    def make(self) -> Callable[[Draw], Sample]:
        if self.kind == "pretrain":
            return partial(jigsaw_sample, self.config.clip, self.config.csj)
        return partial(labelled_sample, self.config.clip, self.config.finetune.jitter)

    def task(self) -> Task:
        config, backbone = self.config, R2D3D(self.config.model)
        if self.kind == "pretrain":
            return CsjTask(backbone, config.csj, config.clip)
        return Finetune(backbone, CLASSES, config.finetune.dropout)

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
        return KINDS[self.kind].cost * self.config.clip.frames * self.config.clip.size**2


def workloads_of(nodes: Sequence[Node], videos: int) -> list[Workload]:
    """The longest first."""
    found = [Workload(n.name, n.kind_name, n.config) for n in nodes if n.kind_name in TIMED_AS]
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
        workers = min(workers_of(KINDS[each.kind], each.config), places)
        projected[each.name] = each.clips(videos) / (workers * rate), workers
    return projected
