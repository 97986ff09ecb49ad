"""What a CPU worker ships with a clip: the puzzle's orders, and the tasks' targets by axis."""

from functools import cache
from itertools import pairwise, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csj_ray.methods.csj.puzzle import DIRECT_PIECES, Indices, Puzzle

AXES = ("t", "h", "w")
_DIRECT_ORDERS = {order: i for i, order in enumerate(permutations(range(DIRECT_PIECES)))}
DIRECT_ORDERS = len(_DIRECT_ORDERS)


def describe(puzzle: Puzzle, direct: bool = False) -> dict[str, NDArray[Any]]:
    """The arrays that stand for a puzzle in a batch. The device combines the axes."""
    arrays: dict[str, NDArray[Any]] = {"shuffled": puzzle.shuffled}
    for axis, order in zip(AXES, puzzle.orders, strict=True):
        arrays[f"order_{axis}"] = order  # (2 orders, n)
        # (2 orders, 2 cuboids, n)
        arrays[f"profile_{axis}"] = np.array([_profiles(row) for row in order])
    inverted = [[_inverted_share(row) for row in order] for order in puzzle.orders]
    arrays["inversions"] = np.array(inverted, np.float32)  # (3 axes, 2 orders)
    if direct:
        ranks = [[_DIRECT_ORDERS[tuple(row)] for row in order] for order in puzzle.orders]
        arrays["ranks"] = np.array(ranks)  # (3 axes, 2 orders)
    return arrays


def longest_runs(order: Indices) -> list[tuple[int, int]]:
    """Where in the output the two cuboids start and stop. Both span an unshuffled axis."""
    pieces = enumerate(pairwise(order.tolist()), 1)
    edges = [0, *(place for place, (a, b) in pieces if b != a + 1), len(order)]
    runs = sorted(pairwise(edges), key=lambda run: run[0] - run[1])  # ties go to the first
    return (runs * 2)[:2]


def _profiles(order: Indices) -> NDArray[np.float32]:
    """(2, n): a Gaussian inside each cuboid, with a sigma of half its extent, and 0 outside."""
    profiles = np.zeros((2, len(order)), np.float32)
    for profile, (start, stop) in zip(profiles, longest_runs(order), strict=True):
        profile[start:stop] = _gaussian(stop - start)
    return profiles


@cache
def _gaussian(length: int) -> NDArray[np.float64]:
    from_centre = (2 * np.arange(length) + 1) / length - 1
    return np.asarray(np.exp(-(from_centre**2) / 2))


@cache
def _later(length: int) -> NDArray[np.bool_]:
    return np.triu(np.ones((length, length), bool))


def _inverted_share(order: Indices) -> float:
    pairs = len(order) * (len(order) - 1) // 2
    return int(np.count_nonzero((order[:, None] > order) & _later(len(order)))) / max(pairs, 1)
