"""The micro-batches that one worker trains on: snippets of video, and labelled stills."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from csj_ray.methods.ssfa.config import SsfaConfig
from csj_ray.methods.ssfa.images.sequences import ImageSequence
from csj_ray.methods.ssfa.images.stills import Stills
from csj_ray.methods.ssfa.mining import mine
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays, Sample, collate
from csj_ray.sampling.plan import Plan, Purpose, generator
from csj_ray.sampling.stream import Places, tasks_of

SNIPPETS_IN_A_TASK = 256


@dataclass(frozen=True)
class SsfaStream:
    seed: int
    config: SsfaConfig  # with `max_steps` set
    videos: Sequence[ImageSequence]  # none for a loss without video
    labelled: Stills | None

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.seed, len(self.videos), self.config)

    def samples(self, steps: range, slots: range, mapper: Mapper) -> Iterator[Arrays]:
        """A micro-batch at a time. Stills are in memory, so alone they need no CPU workers."""
        tasks = tasks_of(self.plan, steps, slots, SNIPPETS_IN_A_TASK)
        return chain.from_iterable((mapper if self.videos else map)(self._make_all, tasks))

    def _make_all(self, task: list[Places]) -> list[Arrays]:
        return [
            collate([{**self._snippet(step, s), **self._stills(step, s)} for s in slots])
            for step, slots in task
        ]

    def _snippet(self, step: int, slot: int) -> Sample:
        if not self.videos:
            return {}
        sequence = self.videos[self.plan.row(step, slot)]
        rng = generator(self.seed, Purpose.SAMPLE, step, slot)
        frames, pairs, triplets = mine(sequence.frames, self.config.mining, rng)
        return {"frames": sequence.read(frames), "pairs": pairs, "triplets": triplets}

    def _stills(self, step: int, slot: int) -> Sample:
        if self.labelled is None:
            return {}
        each, (pixels, labels, _) = self.config.stills, self.labelled
        plan = Plan(self.seed, len(labels), replace(self.config, batch=self.config.batch * each))
        rows = [plan.row(step, slot * each + place) for place in range(each)]
        return {"stills": pixels[rows], "labels": labels[rows]}
