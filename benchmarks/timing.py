"""Times rivals in turn, so that a change in the machine's load falls on all alike."""

import statistics
import time
from collections.abc import Callable
from functools import partial

Row = dict[str, float]


def medians(rivals: dict[str, Callable[[], float]], rounds: int, warm_ups: int = 0) -> Row:
    """The median of the figures that each rival gives."""
    figures = [{name: rival() for name, rival in rivals.items()} for _ in range(warm_ups + rounds)]
    return {name: statistics.median(each[name] for each in figures[warm_ups:]) for name in rivals}


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(rivals: dict[str, Callable[[], object]], rounds: int = 5) -> Row:
    """The median time of each rival, after a round that warms them up."""
    return medians({name: partial(seconds_of, work) for name, work in rivals.items()}, rounds, 1)


def compare(ours: float, baseline: float) -> Row:
    """A row of results, from two costs."""
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours}


def compare_rates(ours: float, baseline: float) -> Row:
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline}
