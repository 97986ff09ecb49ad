"""The samples that one worker trains on, made on CPU workers in the order of the plan."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from csj_ray.config.network import ClipConfig
from csj_ray.datasets import Problem
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.sampling.footage import Footage
from csj_ray.sampling.plan import Plan, Purpose, generator
from csj_ray.video import BrokenVideo, Video

Sample = Mapping[str, NDArray[Any]]

MOST_SPARES = 20  # broken videos in a row, after which the dataset is given up
BYTES_IN_A_TASK = 20_000_000  # of clips, from one CPU worker at a time


def samples_in_a_task(clip: ClipConfig) -> int:
    return min(max(BYTES_IN_A_TASK // (3 * clip.frames * clip.size**2), 8), 256)


class Draw(NamedTuple):
    """All that decides one sample."""

    video: Video
    label: int
    seed: int
    step: int
    slot: int
    progress: float  # the share of training that is done

    def rng(self) -> np.random.Generator:
        return generator(self.seed, Purpose.SAMPLE, self.step, self.slot)


@dataclass(frozen=True)
class SampleStream:
    footage: Footage
    plan: Plan
    make: Callable[[Draw], Sample]  # pickled for the CPU workers, so it should not need torch
    per_task: int  # samples that a CPU worker makes at a time
    on_replace: Callable[[Problem], None]

    def samples(self, steps: range, slots: range, mapper: Mapper) -> Iterator[Sample]:
        places = ((step, slot) for step in steps for slot in slots)
        groups = iter(lambda: list(islice(places, self.per_task)), [])
        tasks = (self._draws(group, [self.plan.row(*at) for at in group]) for group in groups)
        made = chain.from_iterable(mapper(partial(_make_all, self.make), tasks))
        for sample in made:
            yield self._replace(sample) if isinstance(sample, _Failure) else sample

    def _draws(self, places: list[tuple[int, int]], rows: list[int]) -> list[Draw]:
        labels, steps = self.footage.table.labels, self.plan.steps
        return [
            Draw(video, int(labels[row]), self.plan.seed, step, slot, step / steps)
            for video, row, (step, slot) in zip(
                self.footage.videos(rows), rows, places, strict=True
            )
        ]

    def _replace(self, failure: "_Failure") -> Sample:
        """Takes another video, chosen by the sample's place alone. It is rare, so it runs here."""
        place = failure.step, failure.slot
        row = self.plan.row(*place)
        spares = generator(self.plan.seed, Purpose.SPARE, *place)
        for _ in range(MOST_SPARES):
            self.on_replace(Problem(self.footage.name(row), failure.reason))
            row = int(spares.integers(len(self.footage)))
            (sample,) = _make_all(self.make, self._draws([place], [row]))
            if not isinstance(sample, _Failure):
                return sample
            failure = sample
        raise UserError(
            f"{MOST_SPARES} videos in a row could not be decoded ({failure.reason}); "
            "check the dataset with `csj scan`."
        )


@dataclass(frozen=True)
class _Failure:
    step: int
    slot: int
    reason: str


def _make_all(make: Callable[[Draw], Sample], draws: list[Draw]) -> list[Sample | _Failure]:
    samples: list[Sample | _Failure] = []
    for draw in draws:
        try:
            samples.append(make(draw))
        except BrokenVideo as error:
            samples.append(_Failure(draw.step, draw.slot, error.reason))
    return samples
