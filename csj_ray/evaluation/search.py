"""The videos, spans or moments of a file of features that are nearest to a query, by cosine."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.evaluation.embeddings import Features, map_features, read_origin, read_places
from csj_ray.storage import Location

Cosines = NDArray[np.float32]

# A moment lasts while its windows are within this share of the way from its best to the median.
SLACK = 0.25


@dataclass(frozen=True)
class Hit:
    video: str
    cosine: float  # of a moment's best window
    start: float | None = None  # in seconds; None for a whole file
    end: float | None = None


def search(
    file: Location, query: NDArray[np.float32], count: int, places: pa.Table | None = None
) -> list[Hit]:
    """Best first. `places` are the file's, if they have been read."""
    places = read_places(file) if places is None else places
    if not len(places):
        return []
    cosines = np.concatenate(list(map_features(partial(_cosines, query), file)))
    if read_origin(file).every is None:
        runs = ((row, row, row) for row in np.argsort(-cosines, kind="stable"))
        return [_hit(places, cosines, *run) for run in islice(runs, count)]
    return [_hit(places, cosines, *run) for run in islice(_moments(places, cosines), count)]


def _cosines(query: NDArray[np.float32], features: Features) -> Cosines:
    lengths = np.sqrt(np.vecdot(features, features)) * np.linalg.norm(query)
    return np.asarray(np.vecdot(features, query) / np.maximum(lengths, 1e-12))


def _moments(places: pa.Table, cosines: Cosines) -> Iterator[tuple[int, int, int]]:
    """The best, first and last row of each moment: a peak of the cosine, and the windows by it.

    A moment's extent does not depend on how many are asked for, and no two overlap.
    """
    names, starts, ends = places["video"], _array(places["start"]), _array(places["end"])
    # Whether a row goes on from the one before it. The row past the last does not.
    follows = np.zeros(len(cosines) + 1, bool)
    follows[1:-1] = _array(pc.equal(names[1:], names[:-1]).cast(pa.uint8()))
    follows[1:-1] &= (starts[:-1] < starts[1:]) & (starts[1:] <= ends[:-1] + 1e-5)
    is_peak = ~follows[:-1] | (cosines >= np.roll(cosines, 1))
    is_peak &= ~follows[1:] | (cosines >= np.roll(cosines, -1))
    peaks, median = np.flatnonzero(is_peak), float(np.median(cosines))
    is_free = np.ones(len(cosines), bool)
    for peak in peaks[np.argsort(-cosines[peaks], kind="stable")]:
        if not is_free[peak]:
            continue
        level = cosines[peak] - SLACK * max(cosines[peak] - median, 0)
        first = last = int(peak)
        while follows[first] and is_free[first - 1] and cosines[first - 1] >= level:
            first -= 1
        while follows[last + 1] and is_free[last + 1] and cosines[last + 1] >= level:
            last += 1
        yield int(peak), first, last
        low, high = first, last
        while follows[low] and ends[low - 1] > starts[first] + 1e-5:
            low -= 1
        while follows[high + 1] and starts[high + 1] < ends[last] - 1e-5:
            high += 1
        is_free[low : high + 1] = False


def _array(column: pa.ChunkedArray) -> NDArray[Any]:
    """`to_numpy` would import pandas."""
    return np.from_dlpack(column.combine_chunks())


def _hit(places: pa.Table, cosines: Cosines, best: int, first: int, last: int) -> Hit:
    name, cosine = places["video"][best].as_py(), float(cosines[best])
    if "start" not in places.column_names:
        return Hit(name, cosine)
    return Hit(name, cosine, places["start"][first].as_py(), places["end"][last].as_py())
