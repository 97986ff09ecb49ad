"""The start and end of each row of a table: which headings say so, and what the cells mean."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.datasets.layouts.manifest import Times
from csj_ray.datasets.names import words
from csj_ray.datasets.text import Lines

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
    is_number = pc.match_substring_regex(cells, f"^{_NUMBER}$")
    values = _floats(pc.if_else(is_number, cells, "nan"))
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


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return np.asarray(pc.utf8_ltrim(cells, "+").cast(pa.float64()), np.float64)
