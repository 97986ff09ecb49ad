"""What every layout is read from, and into."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from csj_ray.config.data import DataConfig
from csj_ray.datasets.listing import Listing
from csj_ray.datasets.names import Integers, joined
from csj_ray.errors import UserError
from csj_ray.storage import Location

UNLABELLED = -1


@dataclass(frozen=True)
class DatasetFiles:
    listing: Listing
    lists: list[Location]  # the layout's own text files
    split: int  # which official split
    data: DataConfig = field(default_factory=DataConfig)  # for its columns and its splits' names


@dataclass(frozen=True)
class Manifest:
    """What a dataset says it holds."""

    classes: tuple[str, ...]
    splits: dict[str, pa.Table]  # each made by `entries`
    lists: list[Location] | None = None  # those that were read, if not all of the source's
    notes: tuple[str, ...] = ()  # how it was read, where that is not obvious
    doubts: tuple[str, ...] = ()  # errors, wherever videos are to be held out of it
    may_be_trimmed: bool = False  # whether a file may hold no more than its entry's span
    links: NDArray[np.bool_] | None = None  # which files are second names for others


class Times(NamedTuple):
    """Where each entry lies in its file. NaN for both stands for the whole file."""

    start: NDArray[np.float64]
    end: NDArray[np.float64]  # in frames, one past the last
    in_frames: bool = False  # or else in seconds
    where: pa.Array | None = None  # each one's file and line, for errors


def entries(
    listed: pa.Array, files: Integers, labels: Any, groups: pa.Array, times: Times | None = None
) -> pa.Table:
    """One split: a row for each video that it should have.

    `listed` is the dataset's name for the video, `files` its row in the listing or -1, and
    `labels` its class from 0, or UNLABELLED. Clips cut from one source video share a group.
    """
    labels = np.full(len(listed), labels, np.int64)
    table = pa.table({"listed": listed, "file": files, "label": labels, "group": groups})
    return table if times is None else with_times(table, times)


def with_times(table: pa.Table, times: Times | None = None) -> pa.Table:
    """Without `times`, entries that have none are their whole files."""
    if times is None and "start" in table.column_names:
        return table
    start, end, in_frames, where = times or Times(*np.full((2, len(table)), np.nan))
    start, end = np.asarray(start, np.float64), np.asarray(end, np.float64)
    where = joined("Entry ", np.arange(1, len(table) + 1)) if where is None else where
    for is_bad, fault in (
        (np.isnan(start) != np.isnan(end), "has only one of its start and its end"),
        ((start < 0) | (end < 0), "has a negative time"),
        (end < start, "ends before it starts"),
    ):
        for row in np.flatnonzero(is_bad)[:1]:
            raise UserError(
                f"{where[row]}: the span of '{table['listed'][row]}' {fault}; correct it."
            )
    columns = {"start": start, "end": end, "in_frames": np.full(len(table), in_frames)}
    for name, values in (columns | {"where": where}).items():
        table = table.append_column(name, pa.array(values))
    return table
