"""Sets aside a share of each class, without parting videos that belong together."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.datasets.names import Integers, numbered


def held_rows(videos: pa.Table, share: float) -> NDArray[np.bool_]:
    """Which rows of a list that never grows to hold out: as near the share of each class as can be.

    It depends only on their digests, labels, groups, copies and order.
    """
    # The spans of a recording may be in different groups, but they are one unit.
    ties = ["unit"] * ("first" in videos.column_names) + ["copy", "digest"]
    copies = videos[next(name for name in ties if name in videos.column_names)]
    units = tied_rows(videos["group"].to_numpy(), numbered(copies))
    labels = numbered(videos["label"])
    _, firsts, sizes = np.unique(units, return_index=True, return_counts=True)
    # Digests are hashes, so their order is a fixed shuffle. A unit counts for its first class.
    keys = pa.table([labels[firsts], videos["digest"].take(firsts)], ["label", "digest"])
    order = np.asarray(pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names]))
    held = np.zeros(len(firsts), bool)
    for members in np.split(order, np.flatnonzero(np.diff(labels[firsts[order]])) + 1):
        totals = np.cumsum(sizes[members])
        count = np.argmin(np.abs(totals - share * totals[-1])) + 1
        held[members[: min(count, len(members) - 1)]] = True
    put_classes_on_both_sides(held, units, videos)
    return held[units]


def label_pairs(videos: pa.Table) -> tuple[Integers, Integers]:
    """A row and a label for each label of each video. One without any has -1."""
    labels = videos["label"].to_numpy()
    if "labels" not in videos.column_names:
        return np.arange(len(labels)), labels
    lists, bare = videos["labels"].combine_chunks(), np.flatnonzero(labels < 0)
    rows = np.repeat(np.arange(len(labels)), pc.list_value_length(lists).to_numpy())
    return np.append(rows, bare), np.append(lists.flatten().to_numpy(), labels[bare])


def tied_rows(*ties: Integers) -> Integers:
    """Numbers the sets of rows that share a number in any of the columns, or do through others."""
    firsts = []
    for column in ties:
        lowest = np.full(column.max(initial=0) + 1, len(column))
        np.minimum.at(lowest, column, np.arange(len(column)))
        firsts.append(lowest[column])
    rows, others = np.tile(np.arange(len(ties[0])), len(ties)), np.concatenate(firsts)
    return joined_rows(len(ties[0]), rows[rows != others], others[rows != others])


def joined_rows(count: int, one: Integers, other: Integers) -> Integers:
    """Numbers the sets of rows that these pairs join, in order of first appearance."""
    units = np.arange(count)  # each row's lowest known relative
    while True:
        before, units = units, units.copy()
        np.minimum.at(units, before[one], before[other])
        np.minimum.at(units, before[other], before[one])
        units = units[units]
        if np.array_equal(units, before):
            return np.cumsum(units == np.arange(len(units)), dtype=np.int64)[units] - 1


def put_classes_on_both_sides(
    held: NDArray[np.bool_],
    units: Integers,
    videos: pa.Table,
    free: NDArray[np.bool_] | None = None,
) -> None:
    """Moves units, of those that are `free`, that fill an empty side of a class and empty none."""
    rows, labels = label_pairs(videos)
    labels = numbered(labels)
    classes = labels.max() + 1
    units, labels = np.divmod(np.asarray(pc.unique(units[rows] * classes + labels)), classes)
    if free is not None:  # a class's only source is for training
        held[units[(np.bincount(labels)[labels] == 1) & free[units]]] = False
    counts = np.zeros((classes, 2), np.int64)  # each class's units: kept, held
    np.add.at(counts, (labels, held[units].astype(int)), 1)
    for label in np.flatnonzero((counts.min(axis=1) == 0) & (counts.sum(axis=1) > 1)):
        for unit in units[labels == label]:
            if counts[label].min() > 0:
                break
            if free is not None and not free[unit]:
                continue
            touched, side = labels[units == unit], int(held[unit])
            if ((counts[touched, side] > 1) | (counts[touched].sum(axis=1) == 1)).all():
                held[unit] = not side
                counts[touched, side] -= 1
                counts[touched, 1 - side] += 1
