"""What probing found in each file, stored so that a file is probed again only when it changes.

An index is a folder of Arrow files, each written whole under a new name. Scanners add files, and
delete only those whose rows they have rewritten, so they need no lock.
"""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, fields
from functools import partial
from typing import Any, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from csj_ray.datasets.listing import UNREACHABLE, Listing
from csj_ray.datasets.names import Integers, positions
from csj_ray.parallel import Mapper
from csj_ray.storage import Location, check_format
from csj_ray.video import PROBE_VERSION, BrokenVideo, VideoInfo, probe

FORMAT = 1
SAVE_EVERY_S = 30.0
GROUP_FILES, GROUP_BYTES = 64, 256 << 20  # the most that one item of work holds
FEWEST_GROUPS = 64  # about, so that a small dataset keeps many cores busy too

_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.large_binary(),
}
INFO_COLUMNS = {
    field.name: _TYPES[get_type_hints(VideoInfo)[field.name]] for field in fields(VideoInfo)
}
# "reason" says why a file is broken, and is null for a usable one.
_SCHEMA = pa.schema(
    {"path": pa.large_string(), "file_size": pa.int64(), "mtime": pa.int64(), "reason": pa.string()}
    | INFO_COLUMNS,
    metadata={"format": str(FORMAT)},
)
_FIRST_COLUMNS = (
    "frames fps width height digest file_bytes pixel_aspect orientation steady stamps starts"
)


def root_key(root: Location) -> str:
    """Names what the cache knows of a folder, and so must stay as it is."""
    return hashlib.sha256(repr((str(root), 1, _FIRST_COLUMNS.split())).encode()).hexdigest()[:24]


def index_folder(root: Location, cache: Location) -> Location:
    return cache / "index" / f"{root_key(root)}-probe{PROBE_VERSION}"


def update_index(
    listing: Listing, needed: Integers, cache: Location, mapper: Mapper
) -> tuple[pa.Table, Integers]:
    """The index with the `needed` rows of the listing in it, and each listed file's row there."""
    folder = index_folder(listing.root, cache)
    parts, index = load_parts(folder, _SCHEMA)
    rows = _current_rows(listing, index)
    stale = pc.unique(needed[rows[needed] < 0])
    if len(stale):
        files = listing.videos.take(stale).sort_by("path")
        is_old = pc.is_in(files["size"], _sizes_once_cached(cache))
        files = files.append_column("thorough", is_old)
        probed = mapper(partial(_probe_group, listing.root), _groups(files))
        found = save_as_they_come(folder, parts, "Indexing", probed, len(files))
        index = pa.concat_tables([index, *found])
        rows = _current_rows(listing, index)
    merge_parts(folder, parts, lambda: index.take(rows[rows >= 0]))
    return index.combine_chunks(), rows


def _sizes_once_cached(cache: Location) -> pa.Array:
    """Of the files that the first version of `probe` knew, if frames have been cached at all.

    A cache may hold painted-over frames of those. Finding all their damage gives them other keys.
    """
    schema, sizes = pa.schema({"file_size": pa.int64()}), [pa.array([], pa.int64())]
    if any(folder.name.endswith("-probe1") for folder in cache.children()):
        for folder in (cache / "index").children():
            for part in () if "-probe" in folder.name else folder.children():
                if part.name.endswith(".arrow"):
                    sizes += _read(part, schema)["file_size"].chunks
    return pa.concat_arrays(sizes)


def load_parts(folder: Location, schema: pa.Schema) -> tuple[list[Location], pa.Table]:
    while True:
        parts = [part for part in folder.children() if part.name.endswith(".arrow")]
        with suppress(FileNotFoundError):  # another scanner has just merged them
            tables = [_read(part, schema) for part in parts]
            return parts, pa.concat_tables([schema.empty_table(), *tables])


def _read(part: Location, schema: pa.Schema) -> pa.Table:
    try:
        with part.open() as file:
            table = pa.ipc.open_file(file).read_all()
    except pa.ArrowInvalid:  # damaged, so its files are probed again
        return schema.empty_table()
    check_format(int(table.schema.metadata[b"format"]), FORMAT, part)
    return table


def save_part(folder: Location, table: pa.Table) -> Location:
    part = folder / f"{uuid.uuid4().hex}.arrow"
    with part.create() as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return part


def merge_parts(folder: Location, parts: list[Location], whole: Callable[[], pa.Table]) -> None:
    if len(parts) > 1:
        # A cache that cannot be written to is still good to read.
        with suppress(PermissionError):
            save_part(folder, whole())
            for part in parts:
                part.delete()


def _current_rows(listing: Listing, index: pa.Table) -> Integers:
    """Each listed file's row in the index, or -1 if it is new or has changed."""
    files = positions(index["path"], listing.paths)
    rows = np.flatnonzero(files >= 0)
    for stored, listed in (("file_size", "size"), ("mtime", "mtime")):
        same = index[stored].to_numpy()[rows] == listing.videos[listed].to_numpy()[files[rows]]
        rows = rows[same]
    current = np.full(len(listing.paths), -1)
    current[files[rows]] = rows
    return current


def save_as_they_come(
    folder: Location, parts: list[Location], title: str, tables: Iterable[pa.Table], videos: int
) -> list[pa.Table]:
    """Shows the progress, and adds what it saves to `parts`."""
    found: list[pa.Table] = []
    saved, saved_at = 0, time.monotonic()
    progress = tqdm(total=videos, desc=title, unit=" videos", delay=2, disable=None)
    try:
        for table in tables:
            found.append(table)
            progress.update(len(table))
            if time.monotonic() - saved_at > SAVE_EVERY_S:
                parts.append(save_part(folder, pa.concat_tables(found[saved:])))
                saved, saved_at = len(found), time.monotonic()
    finally:
        progress.close()
        if found[saved:]:
            parts.append(save_part(folder, pa.concat_tables(found[saved:])))
    return found


def group_size(files: int) -> int:
    return min(files // FEWEST_GROUPS + 4, GROUP_FILES)


def _groups(files: pa.RecordBatch) -> Iterator[list[dict[str, Any]]]:
    start, most = 0, group_size(len(files))
    while start < len(files):
        group = files.slice(start, most)
        fitting = pc.sum(pc.less_equal(pc.cumulative_sum(group["size"]), GROUP_BYTES)).as_py()
        yield group.slice(0, max(1, fitting)).to_pylist()
        start += max(1, fitting)


def _probe_group(root: Location, files: list[dict[str, Any]]) -> pa.Table:
    rows = []
    for file in files:
        row = {"path": file["path"], "file_size": file["size"], "mtime": file["mtime"]}
        if file["size"] == UNREACHABLE:
            row["reason"] = "a link that leads nowhere, or a name that is not UTF-8"
        else:
            try:
                row |= asdict(probe(root / file["path"], thorough=file["thorough"]))
            except BrokenVideo as error:
                row["reason"] = error.reason
            except FileNotFoundError:  # gone since it was listed; without a row it is missing
                continue
        rows.append(row)
    return pa.Table.from_pylist(rows, _SCHEMA)
