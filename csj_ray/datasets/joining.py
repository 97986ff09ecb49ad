"""Joins a manifest's entries with the index of their files, which gives the usable videos."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, DataConfig
from csj_ray.datasets.folder_rate import require_rate
from csj_ray.datasets.index import INFO_COLUMNS
from csj_ray.datasets.layouts.counts import check_counts
from csj_ray.datasets.layouts.manifest import with_times
from csj_ray.datasets.names import Integers, file_names, joined, loosely, numbered, positions
from csj_ray.datasets.spans import WHOLE, check_ends, compacted, cut, whole_files
from csj_ray.datasets.table import VideoTable
from csj_ray.storage import Location

TRIMMING_SECONDS = 1.0  # by which a trimmed clip may be longer than its span


def usable_videos(
    root: Location,
    splits: Mapping[str, pa.Table],
    index: pa.Table,
    index_rows: Integers,
    data: DataConfig,
    may_be_trimmed: bool = False,
) -> dict[str, VideoTable]:
    """Each split's, in the order of their listed names. `index_rows` are the listed files'."""
    has_times, has_several = (
        any(column in entries.column_names for entries in splits.values())
        for column in ("start", "labels")
    )
    index, tables = compacted(index) if has_times else index, {}
    named = _named_groups(splits.values())
    for split, entries in splits.items():
        entries = with_times(entries) if has_times else entries
        keys = ["listed", *["start", "end"] * has_times, "label"]
        order = np.asarray(pc.sort_indices(entries, [(key, "ascending") for key in keys]))
        # Row -1, which stands for a missing file, picks the value that is appended.
        rows = np.append(index_rows, -1)[entries["file"].to_numpy()]
        usable = np.append(np.asarray(pc.is_null(index["reason"]), bool), False)[rows]
        unusable = _unusable(entries, index, rows, order[~usable[order]])
        groups, order = numbered(entries["group"]), order[usable[order]]
        videos = index.select(["path", "mtime", *INFO_COLUMNS]).take(rows[order])
        if data.columns.group == NO_COLUMN:
            groups = np.arange(len(entries)) if has_times else numbered(entries["listed"])
        entries = entries.take(order).append_column("number", pa.array(groups[order]))
        check_counts(entries, videos)
        if has_times:
            entries = _trimmed_as_whole(entries, videos) if may_be_trimmed else entries
            require_rate(videos, entries, data)
            held = check_ends(videos, entries, np.inf if may_be_trimmed else data.max_overrun)
            reasons = joined("a span without frames: ", entries["where"].filter(~held))
            empty = pa.table([videos["path"].filter(~held), reasons], unusable.column_names)
            unusable = pa.concat_tables([unusable, empty.cast(unusable.schema)])
            entries = entries.filter(held)
            videos = cut(videos.filter(held), entries)
        videos = _with_labels_and_groups(videos, entries, data, has_several, named)
        tables[split] = VideoTable(root, videos.combine_chunks(), unusable)
    if has_times and all(t.rows["frames"].equals(t.rows[WHOLE["frames"]]) for t in tables.values()):
        # Times that cut nothing leave a dataset of whole files, with the same results.
        return {split: replace(t, rows=whole_files(t.rows)) for split, t in tables.items()}
    return tables


def _unusable(entries: pa.Table, index: pa.Table, rows: Integers, lost: Integers) -> pa.Table:
    broken = index.select(["path", "reason"]).take(pa.array(rows[lost], mask=rows[lost] < 0))
    paths = pc.coalesce(broken["path"], entries["listed"].take(lost))
    return pa.table({"path": paths, "reason": broken["reason"].fill_null("missing")})


def _trimmed_as_whole(entries: pa.Table, files: pa.Table) -> pa.Table:
    """A file is untrimmed if it is longer than its span, and reaches its end or is far longer."""
    start, end = entries["start"].to_numpy(), entries["end"].to_numpy()
    seconds = files["frames"].to_numpy() / files["fps"].to_numpy()
    reaches = (seconds > end - TRIMMING_SECONDS) | (seconds > 2 * (end - start))
    is_untrimmed = reaches & (seconds > end - start + TRIMMING_SECONDS)
    for name, times in (("start", start), ("end", end)):
        place = entries.column_names.index(name)
        entries = entries.set_column(place, name, pa.array(np.where(is_untrimmed, times, np.nan)))
    return entries


def _named_groups(splits: Iterable[pa.Table]) -> pa.Array:
    """Those that are more than one entry's own name."""
    pairs = ((joined(each["group"]), joined(each["listed"])) for each in splits)
    some = (groups.filter(pc.not_equal(groups, listed)).chunks for groups, listed in pairs)
    return pc.unique(pa.chunked_array(chain.from_iterable(some), pa.large_string()))


def _group_named_after(listed: pa.ChunkedArray, is_own: pa.Array, named: pa.Array) -> pa.Array:
    """Or null. Clips name their original as their source, while it names itself or nothing."""
    rows = np.full(len(listed), -1)
    if len(named) and len(own := np.flatnonzero(is_own)):
        paths, groups = loosely(listed.take(own).combine_chunks()), loosely(named)
        found = positions(paths, groups)
        rows[own] = np.where(found >= 0, found, positions(file_names(paths), groups))
    return named.take(pa.array(rows, mask=rows < 0))


def _with_labels_and_groups(
    videos: pa.Table, entries: pa.Table, data: DataConfig, has_several: bool, named: pa.Array
) -> pa.Table:
    if data.columns.group == NO_COLUMN:
        sources = videos["name" if "name" in videos.column_names else "path"]
    else:
        # A video that is its own source goes by its path, since splits may list the same names.
        groups, listed = joined(entries["group"]), joined(entries["listed"])
        is_own = pc.equal(groups, listed)
        own = pc.coalesce(_group_named_after(listed, is_own, named), videos["path"])
        sources = pc.if_else(is_own, own, groups)
    columns = {"label": entries["label"], "group": entries["number"]}
    columns["source"] = pc.coalesce(sources, videos["path"])
    if has_several and "labels" in entries.column_names:
        columns["labels"] = entries["labels"]
    elif has_several:
        each = [[label] * (label >= 0) for label in entries["label"].to_pylist()]
        columns["labels"] = pa.array(each, pa.list_(pa.int64()))
    for name, column in columns.items():
        videos = videos.append_column(name, column)
    return videos
