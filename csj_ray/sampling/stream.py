"""The micro-batches that one worker trains on, made on CPU workers in the order of the plan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.datasets import Problem
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays, Sample, collate
from csj_ray.sampling.plan import Plan, Purpose, generator
from csj_ray.sampling.video_set import VideoSet
from csj_ray.video import BrokenVideo, Video, fetched_ahead

Places = tuple[int, range]  # a micro-batch's step, and its slots

MOST_SPARES = 20  # broken videos in a row, after which the dataset is given up
BYTES_IN_A_TASK = 40_000_000  # of clips, from one CPU worker at a time


def samples_in_a_task(clip: ClipConfig) -> int:
    return min(max(BYTES_IN_A_TASK // (3 * clip.frames * clip.size**2), 8), 256)


def tasks_of(plan: Plan, steps: range, slots: range, per_task: int) -> Iterator[list[Places]]:
    """Whole micro-batches, about `per_task` samples at a time; fewer at first, to start soon."""
    size = plan.schedule.micro_batch
    places = ((step, slots[at : at + size]) for step in steps for at in range(0, len(slots), size))
    count = 1
    while task := list(islice(places, count)):
        yield task
        count = min(2 * count, max(per_task // size, 1))


class Draw(NamedTuple):
    """All that decides one sample."""

    video: Video
    label: int
    seed: int
    step: int
    slot: int
    progress: float  # the share of training that is done
    of_recordings: bool = False  # whether other draws may be of other moments in the same file
    labels: tuple[int, ...] = ()  # all of them, where a video may have several

    def rng(self) -> np.random.Generator:
        return generator(self.seed, Purpose.SAMPLE, self.step, self.slot)


@dataclass(frozen=True)
class SampleStream:
    video_set: VideoSet
    plan: Plan
    make: Callable[[Draw], Sample]  # pickled for the CPU workers, so it should not need torch
    per_task: int  # samples that a CPU worker makes at a time
    on_replace: Callable[[Problem], None]

    def samples(self, steps: range, slots: range, mapper: Mapper) -> Iterator[Arrays]:
        """A micro-batch at a time. This process does nothing for each sample."""
        make = partial(_make_all, self.video_set, self.plan, self.make)
        for micro_batches, problems in mapper(
            make, tasks_of(self.plan, steps, slots, self.per_task)
        ):
            for problem in problems:
                self.on_replace(problem)
            yield from micro_batches


def _make_all(
    video_set: VideoSet, plan: Plan, make: Callable[[Draw], Sample], task: list[Places]
) -> tuple[list[Arrays], list[Problem]]:
    """The micro-batches, and the broken videos that had to be replaced in them."""
    problems, table, steps = list[Problem](), video_set.table, plan.steps
    labels, has_spans, has_several = table.labels, table.has_spans, table.is_multilabel
    rows = [plan.row(step, slot) for step, slots in task for slot in slots]
    planned = zip(rows, fetched_ahead(video_set.videos(rows)), strict=True)

    def sample(step: int, slot: int) -> Sample:
        (row, video), spares = next(planned), None
        for _ in range(MOST_SPARES):
            place = plan.seed, step, slot, step / steps
            several = tuple(table.label_sets([row])[0]) if has_several else ()
            try:
                return make(Draw(video, int(labels[row]), *place, has_spans, several))
            except BrokenVideo as error:
                problems.append(Problem(video_set.name(row), error.reason))
            # Another video, chosen by the sample's place alone.
            spares = spares or generator(plan.seed, Purpose.SPARE, step, slot)
            row = int(spares.integers(len(video_set)))
            (video,) = video_set.videos([row])
        raise UserError(
            f"{MOST_SPARES} videos in a row could not be decoded ({problems[-1].reason}); "
            "check the dataset with `csj scan`."
        )

    return [collate([sample(step, slot) for slot in slots]) for step, slots in task], problems
