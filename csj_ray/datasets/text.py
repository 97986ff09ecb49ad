"""Lists and tables as people save them. Every row keeps its line number, for errors."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from csj_ray.datasets.names import Integers, joined
from csj_ray.errors import UserError
from csj_ray.storage import Location

MAX_BYTES = 1 << 30
MAX_TITLE_LINES = 20
SEPARATOR = r"[\s\p{Z},;|]"
WHOLE_NUMBER = r"\d{1,9}(?:\.0+)?"  # a data frame with a gap in it writes 3 as 3.0
ITEM_SEPARATOR = "\x1f"  # in a cell that was a list


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    cells: pa.Array

    @property
    def key(self) -> str:
        return heading_key(self.heading)


@dataclass(frozen=True)
class Lines:
    """The lines of a file that say something, trimmed."""

    file: Location
    text: pa.Array
    numbers: Integers  # from 1
    counted: str = "line"  # what those count

    @staticmethod
    def read(file: Location) -> Lines:
        return Lines.raw(file).cleaned()

    @staticmethod
    def raw(file: Location) -> Lines:
        """Every line, as it is."""
        text = pc.split_pattern(pa.array([read_text(file)], pa.large_string()), "\n").values
        return Lines(file, text, np.arange(1, len(text) + 1))

    def cleaned(self) -> Lines:
        lines = Lines(self.file, pc.utf8_trim(self.text, " \xa0\ufeff\x1a"), self.numbers)
        lines.require(~lines.matching(r"\x00"), "is not UTF-8 text; save the file as UTF-8")
        # "# " starts a comment, but HMDB51 has names that start with "#".
        lines = lines.where(~lines.matching(rf'^(?:(?:{SEPARATOR}|")*$|#+\s)'))
        if not len(lines.text):
            raise UserError(f"{self.file} is empty; restore it, or remove it.")
        return lines

    def matching(self, pattern: str) -> Any:
        return np.asarray(pc.match_substring_regex(self.text, pattern))

    def where(self, kept: Any) -> Lines:
        return replace(self, text=self.text.filter(kept), numbers=self.numbers[kept])

    def starting_at(self, row: int) -> Lines:
        return replace(self, text=self.text[row:], numbers=self.numbers[row:])

    def places(self) -> pa.Array:
        """How an error would name each."""
        return joined(f"{self.file}, {self.counted} ", self.numbers)

    def require(self, good: Any, complaint: str) -> None:
        """Refuses the first line that is not `good`."""
        for row in np.flatnonzero(~np.asarray(good))[:1]:
            quoted = repr(self.text[row].as_py()[:200])
            raise UserError(f"{self.places()[row]}: {quoted} {complaint}.")

    def records(self, pattern: str, expected: str) -> tuple[Lines, dict[str, pa.Array]]:
        """The named groups of `pattern` in each line, below any title or header."""
        pattern = f"^{SEPARATOR}*{pattern}{SEPARATOR}*$"
        fits = self.matching(pattern)
        # A title mentions no file, so a damaged first record is not mistaken for one.
        is_title = ~fits & ~self.matching(r"\.[A-Za-z]\w\w\b|\w[/\\]\w+[_.]")
        start = int(np.argmin(is_title[: MAX_TITLE_LINES + 1]))
        lines = self.starting_at(start)
        lines.require(fits[start:], f"is not {expected}; correct or remove the line")
        found = pc.extract_regex(lines.text, pattern)
        return lines, {field.name: found.field(field.name) for field in found.type}

    def table(self, key: str) -> tuple[Lines, Lines, list[Column]] | None:
        """A table's header, rows and columns; None if no header has a heading that fits `key`."""
        for row, header in enumerate(self.text[:MAX_TITLE_LINES].to_pylist()):
            delimiter = max(",;\t|", key=header.count)
            headings = [cell.strip(' \xa0"') for cell in header.split(delimiter)]
            if any(re.fullmatch(key, heading_key(heading)) for heading in headings):
                body = self.starting_at(row + 1)
                body = body.where(np.asarray(pc.not_equal(body.text, header)))  # joined files
                if not len(body.text):
                    raise UserError(f"{self.file} has no rows below its header; restore it.")
                table = body._cells(delimiter, len(headings))
                cells = (unquoted(column.combine_chunks()) for column in table.columns)
                return self.starting_at(row), body, list(map(Column, headings, cells, strict=True))
        return None

    def _cells(self, delimiter: str, width: int) -> pa.Table:
        self.require(
            np.asarray(pc.count_substring(self.text, '"')) % 2 == 0,
            "has a quote that is not closed; keep each row on one line",
        )
        names, ragged = [str(place) for place in range(width)], []

        def note(row: Any) -> str:
            ragged.append(row.number - 1)
            return "skip"

        text = joined(self.text, "\n")
        table = csv.read_csv(
            pa.BufferReader(text.buffers()[2][: pc.sum(pc.binary_length(text)).as_py()]),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, invalid_row_handler=note),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
        for row in ragged[:1]:
            self.starting_at(row).require([False], f"does not have the header's {width} columns")
        return table


def read_text(file: Location) -> str:
    if file.info().size > MAX_BYTES:
        raise UserError(f"{file} is over {MAX_BYTES >> 30} GiB, too large for a list.")
    try:
        content = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{file}, line {line}, is not UTF-8; save it as UTF-8.") from None
    return content.replace("\r\n", "\n").replace("\r", "\n")


def head(file: Location) -> bytes:
    """Enough of a file to tell what it is, even if it must then be refused for being UTF-16."""
    with file.open() as stream:
        return bytes(stream.read(8192)).replace(b"\0", b"").lower()


def heading_key(heading: str) -> str:
    return re.sub(r"[\s.-]+", "_", heading.strip().lower())


def unquoted(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, ' \t\xa0"')


def whole_numbers(cells: pa.Array) -> Integers:
    return np.asarray(cells.cast(pa.float64())).astype(np.int64)


def as_paths(cells: pa.Array) -> pa.Array:
    """Paths with forward slashes, no `./` or `../` in front, and no slash behind."""
    return pc.replace_substring_regex(
        pc.replace_substring_regex(unquoted(cells), r"[\\/]+", "/"), r"^(\.\.?/)+|/$", ""
    )
