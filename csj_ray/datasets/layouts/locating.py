"""Which file each path of a list means."""

import os
import posixpath
import re
from collections import defaultdict
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.config.data import SplitNames
from csj_ray.datasets.listing import Listing
from csj_ray.datasets.names import (
    Integers,
    file_names,
    find_files,
    joined,
    loosely,
    numbered,
    split_named,
)
from csj_ray.datasets.text import Lines
from csj_ray.errors import UserError
from csj_ray.storage import Location


def locate(
    lines: Lines, listing: Listing, listed: pa.Array, names: SplitNames
) -> tuple[Integers, bool]:
    """Each path's row in the listing, or -1, and whether they lie in another split's folder.

    A listed path is the end of its file's. If one folder has all that are found, they start there.
    """
    # Paths are compared in full, so that a list's may start above the root, or be absolute.
    file = lines.file
    root, split = _full(listing.root), split_named(file.name, names)
    offered, listed = (
        joined(root, listing.paths),
        pc.replace_substring_regex(listed, r"^(\w+:)?/", ""),
    )
    ends = _ends(offered, listed)
    if not len(ends):  # ids that a data frame wrote as 11.0
        ends = _ends(offered, listed := pc.replace_substring_regex(listed, r"^(\d+)\.0+$", r"\1"))
    if not len(ends):  # as ActivityNet's downloader names its files
        ends = _ends(offered, listed := joined("v_", listed))
    named = {
        start: split_named(start[len(root) : -1], names) if start.startswith(root) else None
        for start in pc.unique(ends["start"]).to_pylist()
    }
    if split and split in named.values():  # splits may reuse names, each in its own folder
        kept = [start for start, its in named.items() if its in (None, split)]
        ends = ends.filter(pc.is_in(ends["start"], pa.array(kept, offered.type)))
    counts = ends.group_by("start").aggregate([("loose", "count_distinct")])
    has_all = pc.equal(counts["loose_count_distinct"], len(pc.unique(ends["loose"])))
    starts = sorted(counts["start"].filter(has_all).to_pylist())
    if not starts:
        return _each_alone(listing, listed, ends), False
    own = [start for start in starts if split and named[start] == split]
    plain = own or [each for each in starts if each in (root, _full(file.parent))]
    start, *others = plain or starts
    if others:
        raise UserError(
            f"The paths in {file} could start from {start} or from {others[0]}; choose one of "
            "them as the root."
        )
    if not plain:
        _refuse_rows_of_other_folders(lines, listed, ends, start, names)
    there = ends.filter(pc.equal(ends["start"], start))
    return _each_alone(listing, listed, there), named[start] not in (None, split)


def _refuse_rows_of_other_folders(
    lines: Lines, listed: pa.Array, ends: pa.Table, start: str, names: SplitNames
) -> None:
    """Folders may reuse names, and a row's split, class or other cell then says which is meant."""
    spelt = cache(lambda name: split_named(name, names) or name.strip(' "').lower())
    ours, rivals = set(start.split("/")), defaultdict[str, list[str]](list)
    for rival in ends.filter(pc.not_equal(ends["start"], start)).to_pylist():
        rivals[rival["loose"]].append(rival["start"])
    loose = loosely(listed) if rivals else listed[:0]
    for row in np.flatnonzero(pc.is_in(loose, pa.array(list(rivals), loose.type))).tolist():
        text = lines.text[row].as_py()
        cells = set(map(spelt, (*re.split(r"[,;|\t]", text), *text.split())))
        for other in rivals[loose[row].as_py()]:
            if cells.intersection(map(spelt, set(other.split("/")) - ours)):
                lines.starting_at(row).require(
                    [False],
                    f"could be {start}{listed[row]} or {other}{listed[row]}; give each video's "
                    "path with its folder",
                )


def second_names(listing: Listing) -> NDArray[np.bool_]:
    """Which videos are links to another one of the same name."""
    is_second = np.zeros(len(listing.paths), bool)
    if listing.root.is_local:
        alike = numbered(joined(file_names(listing.paths), "/", listing.videos["mtime"]))
        rows = np.flatnonzero(np.bincount(alike)[alike] > 1)
        paths = joined(_full(listing.root), listing.paths.take(rows)).to_pylist()
        seen = set[tuple[int, str]]()
        # The file itself comes first.
        for _, path, row in sorted(zip(map(os.path.islink, paths), paths, rows, strict=True)):
            is_second[row] = (key := (alike[row], os.path.realpath(path))) in seen
            seen.add(key)
    return is_second


def _ends(offered: pa.Array, listed: pa.Array) -> pa.Table:
    """A row for each way that a file's path is a `start` and then a listed `end`, if `loose`."""
    wanted, found = pc.unique(loosely(listed)), []
    for depth in pc.unique(pc.count_substring(wanted, "/")).to_pylist():
        parts = pc.split_pattern(offered, "/", max_splits=depth + 1, reverse=True)
        ends = pc.binary_join(pc.list_slice(parts, 1), pa.scalar("/", offered.type))
        loose = loosely(ends)
        fits = pc.and_(pc.is_in(loose, wanted), pc.equal(pc.count_substring(ends, "/"), depth))
        columns = {"start": joined(pc.list_element(parts, 0), "/"), "end": ends, "loose": loose}
        found.append(pa.table(columns | {"file": np.arange(len(ends))}).filter(fits))
    return pa.concat_tables(found).combine_chunks()


def _each_alone(listing: Listing, listed: pa.Array, ends: pa.Table) -> Integers:
    """An exact match wins, and two that are as good are refused."""
    files = ends["file"].to_numpy()
    among = Listing(listing.root, listing.videos.take(files), listing.texts)
    exact, loose = (ends[name].combine_chunks() for name in ("end", "loose"))
    found = find_files(among, [(listed, exact), (loosely(listed), loose)])
    return np.asarray(np.append(files, -1)[found])


def _full(folder: Location) -> str:
    return posixpath.join("/", folder.path, "")
