"""The videos or spans of one list, in its order, whatever their labels and splits."""

import functools
import posixpath
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs

from csj_ray.config.data import NO_COLUMN, DataConfig
from csj_ray.datasets.folder_rate import at_folder_rate
from csj_ray.datasets.index import root_key, update_index
from csj_ray.datasets.joining import usable_videos
from csj_ray.datasets.layouts.columns import Table, read_table
from csj_ray.datasets.layouts.headerless import read_headerless
from csj_ray.datasets.layouts.locating import locate
from csj_ray.datasets.layouts.manifest import entries
from csj_ray.datasets.layouts.times import read_times
from csj_ray.datasets.listing import Listing, list_folder, listing_of
from csj_ray.datasets.names import Integers, file_names, loosely, positions
from csj_ray.datasets.table import VideoTable
from csj_ray.datasets.text import Lines, as_paths, unquoted
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.storage import Location, common_folder


def listed_videos(
    file: Location, data: DataConfig, cache: Location, mapper: Mapper = map
) -> VideoTable:
    """Paths start from `data.root`, or else from the list's folder.

    If none leads to a file from there, they are looked for below it, as a dataset's are.
    """
    root = Location.of(data.root) if data.root else file.parent
    if not root.is_dir():
        raise UserError(f"{root} is not a folder; name the one that holds the videos of {file}.")
    below = functools.cache(lambda: list_folder(root))
    table = _read(file, data, below)
    listed = unquoted(table.cells["path"])
    table.lines.require(pc.not_equal(listed, ""), "has no path; give it one")
    if found := _as_written(listed, root):
        # An index forgets the files that its listing lacks, so this one is kept apart.
        (listing, files), cache = found, cache / "lists" / root_key(file)
    else:
        listing = below()
        files = locate(table.lines, listing, as_paths(listed), data.names)[0]
    if (files < 0).all():
        raise UserError(
            f"No video of {file} is in {root}, such as '{listed[0]}'; say where they are with "
            "--root."
        )
    cells, times = table.cells, None
    if "start" in cells:
        times = read_times(table.lines, cells["start"], cells["end"], table.unit)
    # Labels stand in for the rows' numbers, by which their order is restored.
    rows = entries(listed, files, np.arange(len(files)), listed, times)
    index, index_rows = update_index(listing, files[files >= 0], cache, mapper)
    index = at_folder_rate(index, data)
    (videos,) = usable_videos(listing.root, {"": rows}, index, index_rows, data).values()
    return videos.take(np.argsort(videos.labels))


def _read(file: Location, data: DataConfig, below: Callable[[], Listing]) -> Table:
    def is_video(cells: pa.Array) -> bool:
        ours, theirs = (loosely(file_names(paths)) for paths in (as_paths(cells), below().paths))
        return bool(pc.is_in(ours, theirs).true_count)

    columns = replace(data.columns, label=NO_COLUMN, split=NO_COLUMN, group=NO_COLUMN)
    table = read_table(file, columns)
    return read_headerless(table, data, is_video) if isinstance(table, Lines) else table


def _as_written(listed: pa.Array, root: Location) -> tuple[Listing, Integers] | None:
    """The files that the paths lead to, and each path's row among them or -1."""
    distinct, found = pc.unique(listed), dict[Location, fs.FileInfo]()
    places = [_place(path, root) for path in distinct.to_pylist()]
    for place in places:
        if (info := place.info()).is_file:
            found[place] = info
        elif info.type == fs.FileType.Directory:  # of frames, which only a listing can describe
            return None
    if not found:
        return None
    if (top := common_folder([place.parent for place in found])) is None:
        raise UserError("A list's videos must be on one disk or in one bucket; split the list.")
    files = [(top.path_to(place), info.size, info.mtime_ns or 0) for place, info in found.items()]
    rows = dict(zip(found, range(len(found)), strict=True))
    of_distinct = np.array([rows.get(place, -1) for place in places])
    return listing_of(top, files), of_distinct[positions(listed, distinct)]


def _place(path: str, root: Location) -> Location:
    if "://" in path or path.startswith(("/", "~/")):
        return Location.of(path)
    return replace(root, path=posixpath.normpath((root / path.replace("\\", "/")).path))
