"""What every layout is read from, and into."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from csj_ray.config.data import DataConfig
from csj_ray.datasets.listing import Listing
from csj_ray.datasets.names import Integers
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


def entries(listed: pa.Array, files: Integers, labels: Any, groups: pa.Array) -> pa.Table:
    """One split: a row for each video that it should have.

    `listed` is the dataset's name for the video, `files` its row in the listing or -1, and
    `labels` its class from 0, or UNLABELLED. Clips cut from one source video share a group.
    """
    labels = np.full(len(listed), labels, np.int64)
    return pa.table({"listed": listed, "file": files, "label": labels, "group": groups})
