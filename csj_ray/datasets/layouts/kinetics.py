"""Kinetics-400, -600 and -700: the official CSV files, and clips named after YouTube ids."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN
from csj_ray.datasets.layouts.columns import read_table
from csj_ray.datasets.layouts.labelled_rows import Rows, manifest_of
from csj_ray.datasets.layouts.locating import second_names
from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest
from csj_ray.datasets.names import YOUTUBE_ID, file_names, find_files, joined, stems
from csj_ray.datasets.text import WHOLE_NUMBER, Lines, whole_numbers
from csj_ray.errors import UserError
from csj_ray.storage import Location

ID_HEADING = r"youtube[_ -]?id"


def read_kinetics(source: DatasetFiles) -> Manifest:
    links = second_names(source.listing)  # CVDF's script links each clip into a class folder
    paths = pc.if_else(links, None, source.listing.paths)
    lists = [_read_csv(file, source, paths) for file in source.lists]
    data = replace(source.data, multilabel=bool(source.data.multilabel))
    return replace(manifest_of(lists, data, is_official=True), may_be_trimmed=True, links=links)


def _read_csv(file: Location, source: DatasetFiles, paths: pa.Array) -> Rows:
    columns = source.data.columns
    are_cut = NO_COLUMN in (columns.start, columns.end)
    columns = replace(columns, start=None, end=None) if are_cut else columns  # names need them
    table = read_table(file, columns, {"path": (ID_HEADING,)})
    if isinstance(table, Lines) or "start" not in table.cells:
        raise UserError(
            f"{file} has no header with youtube_id, time_start and time_end; use the official CSV."
        )
    lines, cells = table.lines, dict(table.cells)
    ids = cells["path"]
    lines.require(
        pc.match_substring_regex(ids, f"^{YOUTUBE_ID}$"),
        "has no 11-character YouTube id (spreadsheets spoil some); use the official CSV",
    )
    start, end = cells.pop("start"), cells.pop("end")
    clips = joined(ids, "_", _seconds(lines, start), "_", _seconds(lines, end))
    files = find_files(source.listing, _spellings(paths, ids, clips))
    # A file that is named by its id alone may be the whole video.
    found = source.listing.paths.take(pa.array(files, mask=files < 0))
    by_id = pc.match_substring_regex(found, rf"(^|/){YOUTUBE_ID}\.\w+$").fill_null(False)
    if by_id.true_count and not are_cut:
        cells |= {"start": pc.if_else(by_id, start, ""), "end": pc.if_else(by_id, end, "")}
    headings = {role: name for role, name in table.headings.items() if role in cells}
    return Rows(replace(table, cells=cells, headings=headings), joined(clips, ".mp4"), files, ids)


def _seconds(lines: Lines, cells: pa.Array) -> pa.Array:
    """As they are written in a clip's name."""
    good = pc.match_substring_regex(cells, f"^{WHOLE_NUMBER}$")
    lines.require(good, "has a time that is not a whole number of seconds; correct it")
    return pc.utf8_lpad(pa.array(whole_numbers(cells)).cast(pa.string()), 6, "0")


def _spellings(
    paths: pa.Array, ids: pa.Array, clips: pa.Array
) -> Iterator[tuple[pa.Array, pa.Array]]:
    """`paths` are null for files that are not to be found."""
    names = pc.if_else(paths.is_valid(), file_names(paths.fill_null("")), None)
    wanted = joined(clips, ".mp4")
    # CVDF's download of Kinetics-400 has good copies of its corrupt clips in this folder.
    replaces = pc.match_substring_regex(paths, "(^|/)replacement(_for_corrupted_k400)?/")
    yield wanted, pc.if_else(replaces, names, None)
    yield wanted, names
    names = stems(names)
    yield clips, names
    yield ids, names
