"""Pairs and triplets of one video's frames. They share a few frames, each encoded once."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from csj_ray.datasets.names import Integers
from csj_ray.methods.ssfa.config import MiningConfig


class Snippet(NamedTuple):
    frames: Integers  # (F,) of the video, ascending
    pairs: Integers  # (P, 2) places in `frames`; the positives come first
    triplets: Integers  # (T, 3), likewise


def mine(length: int, config: MiningConfig, rng: np.random.Generator) -> Snippet:
    """From a video of at least `config.shortest` frames."""
    frames, window = _two_runs(length, config, rng), config.window
    pairs, triplets = _tuples(len(frames), 2), _tuples(len(frames), 3)
    (gap,), (first, last) = np.diff(frames[pairs]).T, np.diff(frames[triplets]).T
    steady = (first == last) & (first <= config.widest_spacing)
    broken = (first <= window) & (last >= 2 * window)

    def draw(positives: Integers, negatives: Integers, count: int, ratio: int) -> Integers:
        """A tuple is repeated only when all of its kind are taken."""
        kinds = (positives, count), (negatives, count * ratio)
        return np.concatenate([kind[np.resize(rng.permutation(len(kind)), n)] for kind, n in kinds])

    return Snippet(
        frames,
        draw(pairs[gap <= window], pairs[gap > window], config.pairs, config.negatives_per_pair),
        draw(triplets[steady], triplets[broken], config.triplets, config.negatives_per_triplet),
    )


def _two_runs(length: int, config: MiningConfig, rng: np.random.Generator) -> Integers:
    """Evenly spaced within each run, and at least two windows from one run to the other."""
    gaps, spare = config.run - 1, length - config.shortest
    spacing = rng.integers(min(config.widest_spacing, 1 + spare // (2 * gaps))) + 1
    run = spacing * np.arange(config.run)
    early, late = np.sort(rng.integers(spare - 2 * gaps * (spacing - 1) + 1, size=2))
    return np.concatenate([early + run, late + run[-1] + 2 * config.window + run])


@cache
def _tuples(frames: int, members: int) -> Integers:
    return np.array(list(combinations(range(frames), members)))
