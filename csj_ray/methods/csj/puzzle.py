"""Constrained puzzles: each axis is cut into runs of pieces, and the runs are reordered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, combinations, pairwise, permutations

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
RunOrder = tuple[int, ...]  # the source's runs, as they come in the output

FEWEST_PIECES = {3: 4, 4: 10, 5: 15}  # that an axis needs for each degree
DIRECT_PIECES = 4  # on each axis of a puzzle that is solved directly


@dataclass(frozen=True)
class Puzzle:
    """Two orders of each of T, H and W. Their 2 x 2 x 2 combinations are the eight clips."""

    # For each axis, (2, n): the source piece at each place. Row 0 has the two longest runs in
    # their source order, and row 1 has them reversed.
    orders: tuple[Indices, ...]

    @property
    def shuffled(self) -> NDArray[np.bool_]:
        """(3,): whether each axis's two orders differ."""
        return np.array([(order[0] != order[1]).any() for order in self.orders])


def sample_puzzle(
    grid: Sequence[int], degree: int | Sequence[int], rng: np.random.Generator
) -> Puzzle:
    """Draws a puzzle on a grid of (T, H, W) pieces.

    `degree` is the number of runs, for all axes or for each: 3, 4 or 5, or 1 for no shuffling.
    An axis with too few pieces takes the highest degree that it can.
    """
    degrees = np.full(3, degree).tolist()
    if len(grid) != 3 or min(grid) < 1:
        raise ValueError(f"The grid must be three positive numbers of pieces, not {grid}.")
    if not set(degrees) <= {1, *FEWEST_PIECES}:
        raise ValueError(f"The degree must be 1, 3, 4 or 5, not {degree}.")
    return Puzzle(tuple(_sample_axis(n, d, rng) for n, d in zip(grid, degrees, strict=True)))


def sample_free_puzzle(shuffled: Sequence[bool], rng: np.random.Generator) -> Puzzle:
    """Draws two unconstrained orders for each axis, for solving a 4 x 4 x 4 puzzle directly."""
    unmoved = np.tile(np.arange(DIRECT_PIECES), (2, 1))
    return Puzzle(tuple(rng.permuted(unmoved, axis=1) if moves else unmoved for moves in shuffled))


def _sample_axis(pieces: int, degree: int, rng: np.random.Generator) -> Indices:
    fitting = [d for d, fewest in FEWEST_PIECES.items() if d <= degree and fewest <= pieces]
    if not fitting:
        return np.tile(np.arange(pieces), (2, 1))
    degree = max(fitting)
    if degree == 3:
        lengths = _three_lengths(pieces, rng)
        pair = [_pick(_orders_of_three(tuple(lengths), correct), rng) for correct in (True, False)]
    else:
        long_runs, *pair = _pick(_swappable_orders(degree), rng)
        lengths = _lengths(pieces, degree, long_runs, rng)
    starts = [0, *accumulate(lengths)]
    return np.array(
        [[piece for run in row for piece in range(starts[run], starts[run + 1])] for row in pair]
    )


def _three_lengths(pieces: int, rng: np.random.Generator) -> list[int]:
    """Cuts an axis in three, such that the seams fall alike in correct and reversed orders."""
    if pieces == 4:
        return _pick([[2, 1, 1], [1, 1, 2]], rng)
    return _lengths(pieces, 3, _pick([(0, 2), (0, 2), (0, 1), (1, 2)], rng), rng)


def _lengths(
    pieces: int, degree: int, long_runs: tuple[int, ...], rng: np.random.Generator
) -> list[int]:
    """The length of each source run. The two `long_runs` cover at least 80% of the axis."""
    rest = int(rng.integers(degree - 2, pieces // 5 + 1))
    cuts = sorted(rng.permutation(np.arange(1, rest))[: degree - 3].tolist())
    short = [stop - start for start, stop in pairwise([0, *cuts, rest])]
    # A quarter of the axis is one cell of the last feature map; a thinner cuboid would be lost.
    least = max(max(short) + 1, math.ceil(pieces / 4))
    first = int(rng.integers(least, pieces - rest - least + 1))
    long = [first, pieces - rest - first]
    return [(long if run in long_runs else short).pop() for run in range(degree)]


@cache
def _orders_of_three(lengths: tuple[int, ...], correct: bool) -> list[RunOrder]:
    def is_correct(order: RunOrder) -> bool:
        longest = sorted(order, key=lambda run: -lengths[run])[:2]  # stable: ties go to the first
        first, second = (run for run in order if run in longest)
        return first < second

    return [order for order in _unfused_orders(3) if is_correct(order) == correct]


@cache
def _swappable_orders(degree: int) -> list[tuple[RunOrder, RunOrder, RunOrder]]:
    """Every (two runs, order, that order with them swapped) in which neither order fuses."""
    found: list[tuple[RunOrder, RunOrder, RunOrder]] = []
    for order in _unfused_orders(degree):
        for a, b in combinations(order, 2):
            swapped = tuple({a: b, b: a}.get(run, run) for run in order)
            if a < b and swapped in _unfused_orders(degree):
                found.append(((a, b), order, swapped))
    return found


@cache
def _unfused_orders(degree: int) -> list[RunOrder]:
    """Orders in which no run follows its source neighbour, which would make the two one run."""
    orders = permutations(range(degree))
    return [order for order in orders if all(b != a + 1 for a, b in pairwise(order))]


def _pick[Option](options: Sequence[Option], rng: np.random.Generator) -> Option:
    return options[int(rng.integers(len(options)))]
