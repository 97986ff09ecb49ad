"""Lists of `path label` or `path,label`, one for each split."""

import posixpath
from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, SplitNames
from csj_ray.datasets.layouts.columns import Table, read_table
from csj_ray.datasets.layouts.labelled_rows import Rows, manifest_of
from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest
from csj_ray.datasets.listing import VIDEO_SUFFIX, Listing
from csj_ray.datasets.names import (
    Integers,
    file_names,
    find_by_name,
    find_files,
    folder_names,
    joined,
    loosely,
    marked_for_scoring,
    positions,
    source_videos,
    split_named,
)
from csj_ray.datasets.text import SEPARATOR, WHOLE_NUMBER, Lines, as_paths, unquoted
from csj_ray.errors import UserError
from csj_ray.storage import Location

PATH_HEADING = r"(video|clip|file)s?(_?(file_?)?(name|path))?|path"

_LINE = rf'(?P<path>[^\t]+?{VIDEO_SUFFIX})"?(?:{SEPARATOR}+(?P<label>"[^"]*"|[^\t,;|"]*))?'
_LINE_WITHOUT_SUFFIX = rf'(?P<path>[^\t,;|]+?){SEPARATOR}+"?(?P<label>{WHOLE_NUMBER})"?'
_SAMPLE = 200  # the listed paths that decide which folder the list starts from


def read_lists(source: DatasetFiles) -> Manifest:
    lists = [_read_list(file, source) for file in source.lists]
    for (rows, borrowed), (other, _) in permutations(lists, 2):
        found = rows.files[rows.files >= 0]
        if borrowed and np.isin(found, other.files).mean() > 0.5:
            raise UserError(
                f"{rows.lines.file} is found only as the videos of {other.lines.file}; restore "
                "its own folder of videos, or remove the list."
            )
    return manifest_of([rows for rows, _ in lists], source.data, once_each=True)


def _read_list(file: Location, source: DatasetFiles) -> tuple[Rows, bool]:
    """Also says whether its videos were found in a folder that is named for another split."""
    lines, data = Lines.read(file), source.data
    table = read_table(lines, {"path": PATH_HEADING}, data.columns)
    if table is None:
        for role, name in vars(data.columns).items():
            if name and (name.lower() != NO_COLUMN or role == "label"):
                raise UserError(
                    f"{file} has no header with a column of paths, so data.columns.{role}={name} "
                    "cannot apply; add a header, or set data.columns.path."
                )
        line = _LINE if lines.matching(VIDEO_SUFFIX + r"\b").any() else _LINE_WITHOUT_SUFFIX
        expected = "a video's path and one label (or a header that data.columns.path names)"
        lines, cells = lines.records(line, expected)
        table = Table(lines, {name: unquoted(column) for name, column in cells.items()})
        if marked := marked_for_scoring(table.cells["label"]):
            lines.require(
                pc.not_equal(table.cells["label"], marked),
                "seems to give a split where its label should be; add a header such as "
                "path,label,split",
            )
    listed = as_paths(table.cells["path"])
    table.lines.require(pc.not_equal(listed, ""), "has no path; give it one")
    split = split_named(file.name, data.names)
    files, folder = _find(file, source.listing, listed, split, data.names)
    borrowed = split_named(folder.rstrip("/"), data.names) not in (None, split)
    if not split and "split" not in table.cells and not data.columns.split:
        found = source.listing.paths.take(pa.array(files, mask=files < 0))
        table = _with_splits_of_folders(table, pc.coalesce(found, listed), data.names)
    return Rows(table, listed, files, source_videos(listed)), borrowed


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
    return replace(table, cells=table.cells | {"split": cells})


def _find(
    file: Location, listing: Listing, listed: pa.Array, split: str | None, names: SplitNames
) -> tuple[Integers, str]:
    """The listed files, and the folder below the root that their paths start from, if any."""
    # Paths are compared in full, so that a list's may start above the root, or be absolute.
    root = _full(listing.root)
    offered = joined(root, listing.paths)
    loose = loosely(offered)
    listed = pc.replace_substring_regex(listed, r"^(\w+:)?/", "")
    votes, found = _vote(listed, offered, loose)
    most = max(votes.values(), default=0)

    def below(folder: str) -> str:
        return folder.removeprefix(root) if folder.startswith(root) else ""

    def merit(folder: str) -> tuple[bool, bool, int]:
        # Splits may reuse names, so a folder that is named for this one settles it.
        is_named = bool(split) and split_named(below(folder).rstrip("/"), names) == split
        is_usual = folder in (root, _full(file.parent)) and votes[folder] * 2 > most
        return is_named, is_usual, votes[folder]

    # One split's list keeps to the folder with most of its names, since splits may reuse names.
    is_spread = most * 2 <= found or (most < found and not split)
    if is_spread and not pc.match_substring(listed, "/").true_count:
        return find_by_name(listing, listed), ""  # bare names, of files in many folders
    start, *others = sorted(sorted(votes), key=merit, reverse=True) or [root]
    if others and merit(others[0]) == merit(start):
        raise UserError(
            f"The paths in {file} could start from {start} or from {others[0]}; choose one of "
            "them as the root."
        )
    wanted = joined(start, listed)
    return find_files(listing, [(wanted, offered), (loosely(wanted), loose)]), below(start)


def _vote(listed: pa.Array, offered: pa.Array, loose: pa.Array) -> tuple[Counter[str], int]:
    """How many of a sample of paths are found from each folder, and how many from any."""
    listed = loosely(listed.take(pc.sort_indices(listed)[:: max(1, len(listed) // _SAMPLE)]))
    sample, votes, found = set(listed.to_pylist()), Counter[str](), set()
    similar = pc.is_in(file_names(loose), file_names(listed))
    for path, key in zip(
        *(paths.filter(similar).to_pylist() for paths in (offered, loose)), strict=True
    ):
        parts = key.split("/")
        for cut in range(1, len(parts)):
            if (tail := "/".join(parts[cut:])) in sample:
                votes["/".join(path.split("/")[:cut]) + "/"] += 1
                found.add(tail)
    return votes, len(found)


def _full(folder: Location) -> str:
    return posixpath.join("/", folder.path, "")
