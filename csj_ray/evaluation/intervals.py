"""95% intervals that count sources, since the clips of one source tend to be right together."""

import math
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

Z = NormalDist().inv_cdf(0.975)
RESAMPLES = 2000
_FIRST_T = (12.706, 4.303, 3.182)  # for 1 to 3 degrees of freedom, where the series is poor

Integers = NDArray[np.int64]


def shares(hits: Mapping[str, NDArray[np.bool_]], groups: Integers) -> dict[str, float]:
    """Each share of hits in per cent, with its `_low` and `_high`, and the number of `groups`."""
    groups = np.unique(groups, return_inverse=True)[1]
    scores: dict[str, float] = {}
    for name, right in hits.items():
        scores |= with_interval(name, float(right.mean()), _effective_size(right, groups))
    return scores | {"groups": int(groups.max()) + 1}


def with_interval(name: str, share: float, trials: float) -> dict[str, float]:
    low, high = wilson_interval(share * trials, trials)
    return {name: 100 * share, f"{name}_low": 100 * low, f"{name}_high": 100 * high}


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    centre = (right + Z**2 / 2) / (total + Z**2)
    reach = Z * math.sqrt(right * (total - right) / total + Z**2 / 4) / (total + Z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def resampled(
    score: Callable[[NDArray[Any]], Mapping[str, Any]], tallies: NDArray[Any], groups: Integers
) -> dict[str, float]:
    """As `bootstrapped`, where `score` takes (..., K) sums of the videos' (N, K) `tallies`."""
    groups = np.unique(groups, return_inverse=True)[1]
    count = int(groups.max()) + 1
    sums = np.zeros((count, tallies.shape[1]))
    np.add.at(sums, groups, tallies)
    return bootstrapped(lambda times: score(times @ sums), count)


def bootstrapped(
    score: Callable[[Integers], Mapping[str, Any]], count: int, resamples: int = RESAMPLES
) -> dict[str, float]:
    """For scores in per cent that are not shares: the deviation of a bootstrap over groups, times
    Student's t. `score` takes (..., count): how many times each group is drawn."""
    again = score(np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples))
    scores: dict[str, float] = {}
    for name, value in score(np.ones(count, np.int64)).items():
        low, high = 0.0, 100.0  # one group says nothing of others
        if count > 1 and value in (0, 100):  # nothing varies, yet a few groups prove little
            low, high = (100 * end for end in wilson_interval(value / 100 * count, count))
        elif count > 1:
            reach = _student(count - 1) * np.std(again[name]) * math.sqrt(count / (count - 1))
            low, high = max(value - reach, low), min(value + reach, high)
        scores |= {f"{name}_low": low, f"{name}_high": high}
    return {name: float(value) for name, value in scores.items()} | {"groups": count}


def _effective_size(right: NDArray[np.bool_], groups: Integers) -> float:
    """How many independent trials would give a share as uncertain as this (Korn and Graubard)."""
    sizes, share, count = np.bincount(groups), right.mean(), len(right)
    if len(sizes) in (1, count):
        return len(sizes)
    fewest = count**2 / np.square(sizes).sum()  # if each group were all right or all wrong
    if share in (0, 1):
        return float(fewest)
    misses = np.bincount(groups, right) - share * sizes
    variance = np.square(misses).sum() / count**2 * len(sizes) / (len(sizes) - 1)
    size = min(share * (1 - share) / max(variance, 1e-12), count)
    return float(max(size * (_student(count - 1) / _student(len(sizes) - 1)) ** 2, fewest))


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t, within 0.4%, by its series in 1 / freedom."""
    if freedom <= len(_FIRST_T):
        return _FIRST_T[freedom - 1]
    return Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3
