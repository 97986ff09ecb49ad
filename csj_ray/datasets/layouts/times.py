"""The start and end of each row of a table: which headings say so, and what the cells mean."""

import re
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.config.data import NO_COLUMN
from csj_ray.datasets.layouts.manifest import Times
from csj_ray.datasets.names import words
from csj_ray.datasets.text import ITEM_SEPARATOR, Column, Lines
from csj_ray.errors import UserError

UNITS = {
    "seconds": "s|secs?|seconds?|time|timestamp|ts|t|at",
    "milliseconds": "ms|msec|millis|milliseconds?",
    "frames": "frames?|f",
}
_SIDES = {"start": "start|starts|starting|begin|onset", "end": "end|ends|ending|stop|finish|offset"}
# These give a side only beside a word for a unit, or as the whole heading.
_WEAK_SIDES = {"start": "first|from", "end": "last|to|until"}
_PLAIN = "action|event|segment|clip|span|in|idx|index|no|num|number|hh?|mm|ss"

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
TIME = rf"(?:{_NUMBER}|-?\d+(?::\d\d?){{1,2}}(?:\.\d+)?)"
_CLOCK = r"^(?P<sign>-?)(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>[0-5]?\d(?:\.\d+)?)$"

_TWINS = (("in", "out"), ("t0", "t1"), ("t1", "t2"), ("tmin", "tmax"), ("inpoint", "outpoint"))
_MINUTES = r"(?<![a-z])(m|min(ute)?s?|h|h(ou)?rs?)(?![a-z])"
_RANGE_HEADING = r"(.*_)?(segment|span|time(stamp|code)?|interval|range|window|frame)s?(_.*)?"
_RANGE = (
    rf"^(?:[\[(]+{TIME}[,\s]+{TIME}\s*[\])]"
    rf"|{TIME}\s*(?:-+>?|\p{{Pd}}|to|{ITEM_SEPARATOR})\s*{TIME}(?:$|[;,|]))"
)


def side_and_unit(heading: str) -> tuple[str | None, str | None]:
    """Whether a heading gives the "start" or the "end", and in which unit, if that is plain."""
    spaced = re.sub("(?<=[a-z])(time|frame|sec)|^(t)(?=start|end)", r"\2 \1", words(heading))
    parts = re.findall(r"[^\W_]+", spaced.replace("time stamp", "timestamp"))
    units = [unit for unit, of in UNITS.items() if any(re.fullmatch(of, part) for part in parts)]
    rest = [p for p in parts if not re.fullmatch("|".join([*UNITS.values(), _PLAIN]), p)]
    for side, pattern in _SIDES.items():
        if len(rest) == 1 and re.fullmatch(f"{pattern}|{_WEAK_SIDES[side]}", rest[0]):
            is_plain = units or re.fullmatch(pattern, rest[0])
            return side, (units or ["seconds"])[-1] if is_plain else None
        if any(re.fullmatch(pattern, part) for part in rest):
            return side, None
    return None, None


def has_times(header: str) -> bool:
    """Whether a line, or the start of a JSON file, has headings for a start and an end."""
    sides = {side_and_unit(word)[0] for word in set(re.findall(r"\w+", header))}
    return sides >= _SIDES.keys() or bool(re.search(r'"segment"\s*:\s*\[', header))


def start_of_a_pair(columns: list[Column]) -> str | None:
    """The first of two headings that may be a start and an end."""
    sides = {side_and_unit(column.heading)[0]: column.heading for column in columns}
    if sides.keys() >= _SIDES.keys():
        return sides["start"]
    keys = {column.key: column.heading for column in columns}
    for (key, heading), (start, end) in product(keys.items(), _TWINS):
        pattern = rf"((?:time|tc|frame)_)?{start}(_(?:time|point|frame))?"
        if (found := re.fullmatch(pattern, key)) and found.expand(rf"\g<1>{end}\g<2>") in keys:
            return heading
    return None


def refuse_ranges(header: Lines, unread: list[Column]) -> None:
    """Such as `0:10-0:20` or `[1.5, 4]`."""
    for column in (each for each in unread if re.fullmatch(_RANGE_HEADING, each.key)):
        if pc.match_substring_regex(column.cells, _RANGE).true_count:
            raise UserError(
                f"{header.file} has the column '{column.heading}', which seems to give the times "
                "of spans; give each span a row with a start and an end, or set "
                f"data.columns.start={NO_COLUMN} to use the whole files."
            )


def refuse_minutes(header: Lines, times: list[Column], unread: list[Column]) -> None:
    """Numbers of minutes or hours, as the times or beside the seconds that complete them."""
    are_short = all(_all_match(each, r"^([0-5]?\d([.,]\d+)?)?$") for each in times)
    for column in (*times, *(each for each in unread if are_short)):
        is_larger = side_and_unit(column.heading)[0] and re.search(_MINUTES, words(column.heading))
        if is_larger and not _all_match(column, ":|^$"):
            raise UserError(
                f"{header.file} has the column '{column.heading}', which seems to count minutes "
                "or hours; give each time in one cell, as seconds or HH:MM:SS.ss, or set "
                "data.columns.unit."
            )


def _all_match(column: Column, pattern: str) -> bool:
    return not pc.match_substring_regex(column.cells, pattern).false_count


def read_times(lines: Lines, starts: pa.Array, ends: pa.Array, unit: str) -> Times:
    start, end = (_values(lines, cells, unit) for cells in (starts, ends))
    return Times(start, end, unit == "frames", lines.places())


def _values(lines: Lines, cells: pa.Array, unit: str) -> NDArray[np.float64]:
    """In seconds or in frames; NaN for an empty cell."""
    lines.require(
        pc.invert(pc.match_substring_regex(cells, r"^[1-9]\d{0,2},\d{3}$")),
        "has a time whose comma may mark thousands or decimals; write it without a comma",
    )
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\N{MINUS SIGN}", "-")
    if unit == "seconds":
        cells = pc.replace_substring_regex(cells, r"^0 days |\s*(s|secs?|seconds?)$", "")
    values = numbers_in(cells)
    if unit == "seconds":
        clock = pc.extract_regex(cells, _CLOCK)
        hours, minutes, seconds = (_floats(pc.utf8_lpad(clock.field(k), 1, "0")) for k in "hms")
        signs = np.where(pc.starts_with(cells, "-"), -1, 1)
        is_clock = np.asarray(clock.is_valid()) & ((minutes < 60) | (hours == 0))
        values = np.where(is_clock, signs * (3600 * hours + 60 * minutes + seconds), values)
    is_read = values % 1 == 0 if unit == "frames" else np.isfinite(values)
    expected = {"frames": "a whole number of frames", "seconds": "seconds or HH:MM:SS.ss"}
    lines.require(
        is_read | np.asarray(pc.equal(cells, "")),
        f"has a time that is not {expected.get(unit, unit)}; correct it, or set data.columns.unit",
    )
    return values / 1000 if unit == "milliseconds" else values


def numbers_in(cells: pa.Array) -> NDArray[np.float64]:
    """NaN for a cell that holds anything else."""
    return _floats(pc.if_else(pc.match_substring_regex(cells, f"^{_NUMBER}$"), cells, "nan"))


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return np.asarray(pc.utf8_ltrim(cells, "+").cast(pa.float64()), np.float64)
