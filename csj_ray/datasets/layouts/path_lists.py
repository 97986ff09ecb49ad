"""Lists and tables that name each video by its path or its id."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import FOLDER_LABEL, NO_COLUMN, SplitNames
from csj_ray.datasets.layouts.columns import Headings, Table, read_table
from csj_ray.datasets.layouts.counts import are_counts_of
from csj_ray.datasets.layouts.headerless import read_headerless
from csj_ray.datasets.layouts.labelled_rows import Rows, manifest_of
from csj_ray.datasets.layouts.locating import locate
from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest
from csj_ray.datasets.layouts.times import numbers_in
from csj_ray.datasets.listing import Listing
from csj_ray.datasets.names import (
    file_names,
    folder_names,
    joined,
    loosely,
    positions,
    source_videos,
    split_named,
)
from csj_ray.datasets.text import Lines, as_paths
from csj_ray.errors import UserError
from csj_ray.storage import Location


def read_lists(source: DatasetFiles) -> Manifest:
    lists = _split_by_bare_lists([read_list(file, source) for file in source.lists], source)
    for rows, other in permutations(lists, 2):
        found = rows.files[rows.files >= 0]
        if rows.is_borrowed and np.isin(found, other.files).mean() > 0.5:
            raise UserError(
                f"{rows.lines.file} is found only as the videos of {other.lines.file}; restore "
                "its own folder of videos, or remove the list."
            )
    return manifest_of(lists, source.data)


def read_list(file: Location, source: DatasetFiles, usual: Headings | None = None) -> Rows:
    data, listing = source.data, source.listing

    def is_video(cells: pa.Array) -> bool:
        ours, theirs = (loosely(file_names(paths)) for paths in (as_paths(cells), listing.paths))
        return bool(pc.is_in(ours, theirs).true_count)

    table = read_table(file, data.columns, usual)
    table = read_headerless(table, data, is_video) if isinstance(table, Lines) else table
    listed = as_paths(table.cells["path"])
    table.lines.require(pc.not_equal(listed, ""), "has no path; give it one")
    files, is_borrowed = locate(table.lines, listing, listed, data.names)
    rows = Rows(table, listed, files, source_videos(listed), is_borrowed)
    if not table.headings and _counts_frames(rows, listing):
        cells = {role: column for role, column in table.cells.items() if role != "label"}
        table = replace(table, cells=cells, form="PATH FRAMES")
    if data.columns.label == FOLDER_LABEL and "label" not in table.headings:
        table = _with_labels_of_folders(table, _paths(rows, listing))
    if not _has_split(rows, data.names) and not data.columns.split:
        table = _with_splits_of_folders(table, _paths(rows, listing), data.names)
    return replace(rows, table=table)


def _paths(rows: Rows, listing: Listing) -> pa.Array:
    """As they are found, or else as they are listed."""
    return pc.coalesce(listing.paths.take(pa.array(rows.files, mask=rows.files < 0)), rows.listed)


def _counts_frames(rows: Rows, listing: Listing) -> bool:
    """Whether what looks like a label is the length of a folder of frames, as in DPC's lists."""
    if not listing.frames or (cells := rows.table.cells.get("label")) is None:
        return False
    lengths = np.array([listing.frames.get(path, 0) for path in _paths(rows, listing).to_pylist()])
    return are_counts_of(numbers_in(cells)[lengths > 0], lengths[lengths > 0])


def _has_split(rows: Rows, names: SplitNames) -> bool:
    return "split" in rows.table.cells or bool(split_named(rows.lines.file.name, names))


def _with_labels_of_folders(table: Table, paths: pa.Array) -> Table:
    folders = file_names(pc.utf8_rtrim(folder_names(paths), "/"))
    table.lines.require(pc.not_equal(folders, ""), "is missing, or in no folder to name its class")
    return replace(table, cells=table.cells | {"label": folders})


def _with_splits_of_folders(table: Table, paths: pa.Array, names: SplitNames) -> Table:
    """One list of the videos in both `train/` and `test/` has those splits."""
    folders, label_cells = folder_names(paths), table.cells.get("label", paths[:0])
    distinct, labels = pc.unique(folders), set(pc.unique(label_cells).to_pylist())
    found = []
    for folder in distinct.to_pylist():
        named = {split_named(part, names) for part in folder.split("/") if part not in labels}
        found.append(min(splits) if len(splits := set(filter(None, named))) == 1 else "")
    if "train" not in found or not {"val", "test"} & set(found):
        return table
    cells = pa.array(found, pa.large_string()).take(positions(folders, distinct))
    table.lines.require(
        pc.not_equal(cells, ""),
        "is in no split's folder, but other rows are; add a split column, or set "
        f"data.columns.split={NO_COLUMN}",
    )
    return replace(table, cells=table.cells | {"split": cells}, split_by="the paths' folders")


def _split_by_bare_lists(lists: list[Rows], source: DatasetFiles) -> list[Rows]:
    """One table without splits takes them from lists that only name each split's videos."""
    names = source.data.names
    bare = [rows for rows in lists if _has_split(rows, names) and _only_names(rows.table)]
    others = [rows for rows in lists if not any(rows is each for each in bare)]
    if not bare or len(others) != 1 or _has_split(whole := others[0], names):
        return lists
    ours = loosely(_paths(whole, source.listing))
    splits, apart = np.full(len(ours), "", object), []
    for rows in bare:
        theirs = loosely(_paths(rows, source.listing))
        is_there = positions(theirs, ours) >= 0
        if not is_there.any():  # a test list whose labels are withheld
            apart.append(rows)
            continue
        rows.lines.require(is_there, f"has no row in {whole.lines.file.name}; add one")
        inside = positions(ours, theirs) >= 0
        whole.lines.require(~inside | (splits == ""), "is in the lists of two splits; keep one")
        its = rows.table.cells.get("split", pa.repeat(rows.lines.file.name, len(theirs)))
        splits[inside] = its.take(positions(ours, theirs)[inside]).to_pylist()
    if len(apart) == len(bare):
        return lists
    whole.lines.require(splits != "", "is in no split's list; add it to one, or remove the row")
    cells = whole.table.cells | {"split": joined(pa.array(splits, pa.string()))}
    table = replace(whole.table, cells=cells, split_by="the other lists")
    return [replace(whole, table=table), *apart]


def _only_names(table: Table) -> bool:
    others = (cells for role, cells in table.cells.items() if role not in ("path", "split"))
    return not any(pc.not_equal(cells, "").true_count for cells in others)
