"""Holds videos out of a dataset that may grow, so that adding some never moves the others.

Each source has a place from 0 to 1, which follows from its name, and those below a share are held
out. A name cannot keep a small class on both sides, nor a copy with its original, so those take
other places. Places are remembered in the cache, and only a new video's is ever chosen.
"""

import zlib
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.datasets import index
from csj_ray.datasets.names import Integers, joined, loosely, numbered, positions
from csj_ray.datasets.splits.holdout import put_classes_on_both_sides
from csj_ray.storage import Location

VERSION = 1  # raise it whenever a name would get another place
RUN = 5  # of numbered names, whose places are evenly spaced: a fifth is then one of each five

_SCHEMA = pa.schema(
    {"video": pa.large_string(), "place": pa.float64()}, metadata={"format": str(index.FORMAT)}
)
Places = NDArray[np.float64]


def remembered_places(videos: pa.Table, share: float, purpose: str, folder: Location) -> Places:
    """As `places`. The rows also have a `digest`."""
    names = joined(videos["digest"], videos["source"]).combine_chunks()
    parts, known = index.load_parts(folder, _SCHEMA)
    if known["video"].combine_chunks().equals(names):
        before = known["place"].to_numpy()
    else:
        before = np.append(known["place"], np.nan)[positions(names, known["video"])]
    found = places(videos, share, purpose, before)
    if len(known) != len(found) or not np.array_equal(before, found, equal_nan=True):
        with suppress(PermissionError):
            index.save_part(folder, pa.table([names, found], schema=_SCHEMA))
            for part in parts:
                part.delete()
    return found


def places(videos: pa.Table, share: float, purpose: str, before: Places | None = None) -> Places:
    """Of rows with a `source`, a `label` and a `unit`, and their places `before` or NaN.

    A new video that ties a held-out source to another has no place: NaN.
    """
    found = np.full(len(videos), np.nan) if before is None else before.copy()
    if not (is_new := np.isnan(found)).any():
        return found
    units = numbered(videos["unit"])
    low, high = np.full((2, units.max() + 1), np.nan)
    np.fmin.at(low, units, found)
    np.fmax.at(high, units, found)
    is_torn, is_free = (low < share) & (high >= share), np.isnan(low)

    rows = np.flatnonzero(is_free[units])
    names = loosely(videos["source"].take(rows).combine_chunks())
    names = pc.replace_substring_regex(names, "^.*/([^/]*/[^/]*)$", r"\1")  # wherever the root is
    own = _by_name(names, purpose)
    # The shortest name speaks for a unit, since a copy's is usually its original's and more.
    order = np.lexsort((own, pc.binary_length(names), units[rows]))
    free, firsts = np.unique(units[rows][order], return_index=True)
    low[free] = own[order[firsts]]

    held = low < share
    put_classes_on_both_sides(held, units, videos, is_free)
    low = np.where(held == (low < share), low, np.where(held, 0.0, 1.0))
    found[is_new] = np.where(is_torn, np.nan, low)[units[is_new]]
    return found


def _by_name(names: pa.Array, purpose: str) -> Places:
    parts = pc.extract_regex(names, r"(?s)^(?P<head>.*?)(?P<number>\d{0,9})(?P<tail>\D*)$")
    numbers = np.asarray(pc.utf8_lpad(parts.field("number"), 1, "0").cast(pa.int64()))
    runs, steps = np.divmod(numbers, RUN)
    texts = joined(purpose, parts.field("head"), "#", pa.array(runs), "#", parts.field("tail"))
    starts = _scrambled(
        np.fromiter(map(zlib.crc32, texts.cast(pa.large_binary()).to_pylist()), int)
    )
    return np.asarray((starts + steps / RUN) % 1, np.float64)


def _scrambled(sums: Integers) -> Places:
    """From 0 to 1. Similar names have related checksums, which MurmurHash's last step parts."""
    mixed = sums.astype(np.uint32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return mixed / 2**32
