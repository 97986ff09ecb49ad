"""What a step trains on, as a pure function of the seed and the step."""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from csj_ray.config.training import Schedule


class Purpose(IntEnum):
    """Keeps the random streams of one seed apart."""

    ORDER = 1
    SAMPLE = 2
    SPARE = 3
    DROPOUT = 4
    SUBSET = 5
    LABELS = 6


def generator(seed: int, purpose: Purpose, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *place)))


@dataclass(frozen=True)
class Plan:
    seed: int
    videos: int
    schedule: Schedule

    @property
    def steps(self) -> int:
        return self.schedule.steps(self.videos)

    def slots(self, rank: int, world: int) -> range:
        """The part of every batch that one worker takes."""
        share = self.schedule.batch // world
        return range(rank * share, (rank + 1) * share)

    def row(self, step: int, slot: int) -> int:
        """Passes over the videos follow one another with no gap, so no batch is short."""
        round_, place = divmod(step * self.schedule.batch + slot, self.videos)
        return int(_order(self.seed, round_, self.videos)[place])

    def dropout_seeds(self, step: int, rank: int, world: int) -> list[int]:
        """One for each of a worker's micro-batches."""
        firsts = self.slots(rank, world)[:: self.schedule.micro_batch]
        return [int(generator(self.seed, Purpose.DROPOUT, step, s).integers(2**62)) for s in firsts]


@lru_cache(maxsize=4)
def _order(seed: int, round_: int, videos: int) -> NDArray[np.int64]:
    return generator(seed, Purpose.ORDER, round_).permutation(videos)
