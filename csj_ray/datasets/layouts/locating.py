"""Which file each path of a list means."""

import os
import posixpath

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
from csj_ray.errors import UserError
from csj_ray.storage import Location


def locate(
    file: Location, listing: Listing, listed: pa.Array, names: SplitNames
) -> tuple[Integers, bool]:
    """Each path's row in the listing, or -1, and whether they lie in another split's folder.

    A listed path is the end of its file's. If one folder has all that are found, they start there.
    """
    # Paths are compared in full, so that a list's may start above the root, or be absolute.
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
    start, *others = (
        own or [each for each in starts if each in (root, _full(file.parent))] or starts
    )
    if others:
        raise UserError(
            f"The paths in {file} could start from {start} or from {others[0]}; choose one of "
            "them as the root."
        )
    there = ends.filter(pc.equal(ends["start"], start))
    return _each_alone(listing, listed, there), named[start] not in (None, split)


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
