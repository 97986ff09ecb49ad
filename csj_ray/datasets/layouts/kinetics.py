"""Kinetics-400, -600 and -700: the official CSV files, and clips named after YouTube ids."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.layouts.columns import read_table
from csj_ray.datasets.layouts.labelled_rows import Rows, manifest_of
from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest
from csj_ray.datasets.listing import Listing
from csj_ray.datasets.names import YOUTUBE_ID, file_names, find_files, joined, stems
from csj_ray.datasets.text import WHOLE_NUMBER, Lines, whole_numbers
from csj_ray.errors import UserError
from csj_ray.storage import Location

ID_HEADING = r"youtube[_ -]?id"

_COLUMNS = {"id": ID_HEADING, "start": "time_?start", "end": "time_?end"}


def read_kinetics(source: DatasetFiles) -> Manifest:
    return manifest_of([_read_csv(file, source) for file in source.lists], source.data)


def _read_csv(file: Location, source: DatasetFiles) -> Rows:
    listing, table = source.listing, read_table(Lines.read(file), _COLUMNS, source.data.columns)
    if not table or not {"start", "end"} <= table.cells.keys():
        raise UserError(
            f"{file} has no header with youtube_id, time_start and time_end; use the official CSV."
        )
    lines, cells = table.lines, table.cells
    ids = cells["id"]
    lines.require(
        pc.match_substring_regex(ids, f"^{YOUTUBE_ID}$"),
        "has no 11-character YouTube id (spreadsheets spoil some); use the official CSV",
    )
    clips = joined(ids, "_", _seconds(lines, cells["start"]), "_", _seconds(lines, cells["end"]))
    files = find_files(listing, _spellings(listing, ids, clips))
    return Rows(table, joined(clips, ".mp4"), files, ids)


def _seconds(lines: Lines, cells: pa.Array) -> pa.Array:
    """As they are written in a clip's name."""
    good = pc.match_substring_regex(cells, f"^{WHOLE_NUMBER}$")
    lines.require(good, "has a time that is not a whole number of seconds; correct it")
    return pc.utf8_lpad(pa.array(whole_numbers(cells)).cast(pa.string()), 6, "0")


def _spellings(
    listing: Listing, ids: pa.Array, clips: pa.Array
) -> Iterator[tuple[pa.Array, pa.Array]]:
    names, wanted = file_names(listing.paths), joined(clips, ".mp4")
    # CVDF's download of Kinetics-400 has good copies of its corrupt clips in this folder.
    replaces = pc.match_substring_regex(listing.paths, "(^|/)replacement(_for_corrupted_k400)?/")
    yield wanted, pc.if_else(replaces, names, None)
    yield wanted, names
    names = stems(names)
    yield clips, names
    yield ids, names
