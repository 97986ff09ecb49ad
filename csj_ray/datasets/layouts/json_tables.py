"""JSON and JSON-lines files as tables of text, with a row for each annotation."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.names import split_named
from csj_ray.datasets.text import ITEM_SEPARATOR, Column, Lines, read_text
from csj_ray.errors import UserError
from csj_ray.storage import Location

JSON_SUFFIX = r"\.(?i:jsonl?)"

_KEY = "video_id"  # the heading for the keys of an object of records
_WRAPPERS = ("database", "annotations", "videos", "clips", "data")  # hold all the records
_PAIRS = ("segment", "span", "timestamp", "timestamps", "times")  # hold a start and an end
_MOST_COLUMNS = 1000

Row = dict[str, str]


def read_json(file: Location) -> tuple[Lines, list[Column]]:
    """The rows, numbered by their lines or else by their records, and the columns."""
    text = read_text(file)
    if not text.strip():
        raise UserError(f"{file} is empty; restore it, or remove it.")
    # Some tools write JSON lines into a file called .json, and others a list into a .jsonl.
    first_line = r"(?!\s*\[)" if file.name.lower().endswith("l") else r"\s*\{.*\}\s*\n\s*\{"
    if by_line := bool(re.match(first_line, text)):
        lines = enumerate(text.split("\n"), 1)
        records = [(n, _parsed(file, line, n)) for n, line in lines if line.strip()]
    else:
        records = list(enumerate(_records(_parsed(file, text, 1)), 1))
    numbered = [(number, row) for number, record in records for row in _rows(record)]
    headings = list(dict.fromkeys(heading for _, row in numbered for heading in row))
    if not 0 < len(headings) <= _MOST_COLUMNS:
        raise UserError(f"{file} is not a table; give a list with an object for each video.")
    columns = [
        Column(name, pa.array([row.get(name, "") for _, row in numbered], pa.large_string()))
        for name in headings
    ]
    comma = pa.scalar(",", pa.large_string())
    quoted = pc.binary_join_element_wise(*(column.cells for column in columns), comma)
    numbers = np.array([number for number, _ in numbered])
    return Lines(file, quoted, numbers, "line" if by_line else "record"), columns


def _parsed(file: Location, text: str, first_line: int) -> Any:
    def each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            key = next(key for key, value in pairs if found.pop(key, pairs) is pairs)
            raise UserError(f"{file} has the key '{key}' twice in one object; keep one.")
        return found

    try:  # numbers stay as they are written, as in any other table
        return json.loads(
            text, object_pairs_hook=each_once, parse_int=str, parse_float=str, parse_constant=str
        )
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{file}, line {line}, is not JSON ({error.msg}); correct it.") from None
    except RecursionError:
        raise UserError(f"{file} is nested too deeply to be a table.") from None


def _records(whole: Any) -> Iterator[Any]:
    """From a list, an object by video, an object by split, or one that wraps any of those."""
    if not isinstance(whole, dict):
        yield from whole if isinstance(whole, list) else [whole]
    elif len(wrapped := [key for key in _WRAPPERS if isinstance(whole.get(key), list | dict)]) == 1:
        yield from _records(whole[wrapped[0]])
    elif all(isinstance(each, list) and split_named(key) for key, each in whole.items()):
        for split, records in whole.items():
            yield from ({"split": split} | _as_object(record) for record in records)
    else:
        for key, value in whole.items():
            yield {_KEY: key} | (value if isinstance(value, dict) else {"label": value})


def _as_object(record: Any) -> dict[str, Any]:
    return record if isinstance(record, dict) else {_KEY: record}


def _rows(record: Any) -> list[Row]:
    """One for each annotation that is nested in the record, with the record's own fields."""
    own, nested = Row(), list[Row]()
    for key, value in _as_object(record).items():
        if isinstance(value, str):
            own[key] = value.strip()
        elif isinstance(value, dict) and len(inner := _rows(value)) == 1:
            own |= {f"{key}_{k}" if k in record else k: cell for k, cell in inner[0].items()}
        elif value and isinstance(value, list) and all(isinstance(v, dict) for v in value):
            inner = [row for each in value for row in _rows(each)]
            nested += [{f"{key}_{k}" if k in own else k: v for k, v in r.items()} for r in inner]
        elif key in _PAIRS and isinstance(value, list) and len(value) == 2:
            own["start"], own["end"] = map(_cell, value)
        elif value not in (None, []):
            own[key] = _cell(value)
    return [own | row for row in nested] or [own]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ITEM_SEPARATOR.join(map(_cell, value))
    return value if isinstance(value, str) else json.dumps(value)
