"""JSON and JSON-lines files as tables of text, with a row for each annotation."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.layouts.headings import LABEL_HEADING
from csj_ray.datasets.layouts.times import has_times, side_and_unit
from csj_ray.datasets.names import FOLD_WORD, SPLIT_WORD, split_named, words
from csj_ray.datasets.text import ITEM_SEPARATOR, Column, Lines, heading_key, read_text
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
        records = list(enumerate(_records(file, _parsed(file, text, 1)), 1))
    numbered = _numbered_rows([(number, _as_object(record)) for number, record in records])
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


def _records(file: Location, whole: Any) -> Iterator[Any]:
    """From a list, an object by video, an object by split, or one that wraps any of those."""
    if not isinstance(whole, dict):
        yield from whole if isinstance(whole, list) else [whole]
    elif len(wrapped := [key for key in _WRAPPERS if isinstance(whole.get(key), list | dict)]) == 1:
        yield from _unwrapped(file, whole, wrapped[0])
    elif all(_is_split(key, each) for key, each in whole.items()):
        for split, inside in whole.items():
            records = _records(file, inside)
            yield from ({"split": split} | _as_object(record) for record in records)
    else:
        for key, value in whole.items():
            yield {_KEY: key} | (value if isinstance(value, dict) else {"label": value})


def _is_split(key: str, value: Any) -> bool:
    """A video's own record may lie under a key such as `train_01`."""
    if isinstance(value, dict):
        return bool(re.fullmatch(SPLIT_WORD, key.lower()))
    return isinstance(value, list) and bool(split_named(key))


def _unwrapped(file: Location, whole: dict[str, Any], wrapper: str) -> Iterator[Any]:
    """What lies beside the records is passed over, unless it may give their split."""
    shared = {}
    for key, value in whole.items():
        if split_named(key) or re.search(f"{FOLD_WORD}|subset|partition", words(key)):
            if isinstance(value, str) and split_named(value):
                shared[key] = value
            elif value and isinstance(value, list | dict):
                raise UserError(
                    f"{file} has '{key}' beside '{wrapper}', which may keep some videos apart; "
                    "give each record its own split instead, or remove it."
                )
    return (shared | _as_object(record) for record in _records(file, whole[wrapper]))


def _as_object(record: Any) -> dict[str, Any]:
    return record if isinstance(record, dict) else {_KEY: record}


def _numbered_rows(records: list[tuple[int, dict[str, Any]]]) -> list[tuple[int, Row]]:
    found = [_rows(record) for _, record in records]
    has_spans = [_are_spans(rows) for rows in found]
    if any(has_spans) and not any(_gives_times(record) for _, record in records):
        # The spans are nested, so a record that has none must not take other lists for them.
        for place in np.flatnonzero(np.logical_not(has_spans)):
            found[place] = _rows(records[place][1], only_spans=True)
    return [(number, row) for (number, _), rows in zip(records, found, strict=True) for row in rows]


def _rows(record: dict[str, Any], only_spans: bool = False) -> list[Row]:
    """One for each annotation that is nested in the record, with the record's own fields."""
    own, objects, lists = Row(), dict[str, Row](), dict[str, list[Row]]()
    for key, value in record.items():
        if isinstance(value, str):
            own[key] = value.strip()
        elif listed := _listed_objects(value):
            lists[key] = [row for each in listed for row in _rows(each)]
        elif isinstance(value, dict):
            if len(inner := _rows(value)) == 1 and not _are_spans(inner):
                objects[key] = inner[0]
            else:
                lists[key] = inner
        elif key in _PAIRS and _is_pair(value):
            own["start"], own["end"] = value
        elif value not in (None, []):
            own[key] = _cell(value)
    if not (objects or lists):
        return [own]
    # A name that is used twice gets the name of its object in front.
    taken = {*own, *record} - lists.keys()
    uses = Counter([*taken, *(name for row in objects.values() for name in row)])
    for key, row in objects.items():
        own |= {f"{key}_{name}" if uses[name] > 1 else name: cell for name, cell in row.items()}
    spans = {key: rows for key, rows in lists.items() if _are_spans(rows)}
    if spans or only_spans:
        own |= dict.fromkeys(lists.keys() - spans.keys(), "[...]")
        lists = spans
    taken |= own.keys()
    nested = [
        _joined(own, taken, key, row, bool(spans)) for key, rows in lists.items() for row in rows
    ]
    return nested or [own]


def _joined(own: Row, taken: set[str], key: str, inner: Row, is_span: bool) -> Row:
    """A span's label comes before its record's. If both have times, the user must choose."""
    row = dict(own)
    for name, cell in inner.items():
        is_label = name in taken and is_span and re.fullmatch(LABEL_HEADING, heading_key(name))
        if name in own and (is_label or (is_span and side_and_unit(name)[0])):
            row[f"record_{name}"] = row.pop(name)
        row[f"{key}_{name}" if name in taken and not is_label else name] = cell
    return row


def _listed_objects(value: Any) -> list[dict[str, Any]]:
    """Those of a list, or of an object that holds spans by their ids."""
    if not isinstance(value, list | dict):
        return []
    items = value if isinstance(value, list) else list(value.values())
    are_objects = all(isinstance(item, dict) for item in items)
    return items if are_objects and (items is value or any(map(_gives_times, items))) else []


def _are_spans(rows: list[Row]) -> bool:
    return any(_has_times(*row) for row in rows)


@lru_cache(maxsize=1024)
def _has_times(*keys: str) -> bool:
    return has_times(" ".join(keys))


def _gives_times(record: dict[str, Any]) -> bool:
    return _has_times(*record) or any(_is_pair(record.get(key)) for key in _PAIRS)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and [type(each) for each in value] == [str, str]


def _cell(value: Any) -> str:
    """A list of lists keeps its brackets, since its items are no labels."""
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        return ITEM_SEPARATOR.join(map(_cell, value))
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")
