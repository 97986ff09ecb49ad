"""Any table, read into one set of columns: path, label, split, group, start and end."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import FOLDER_LABEL, NO_COLUMN, ColumnsConfig
from csj_ray.datasets.layouts.headings import (
    GROUP_HEADING,
    LABEL_HEADING,
    PATH_HEADINGS,
    PERHAPS_GROUP,
    SPLIT_HEADING,
    with_plain_header,
)
from csj_ray.datasets.layouts.json_tables import JSON_SUFFIX, read_json
from csj_ray.datasets.layouts.times import (
    refuse_minutes,
    refuse_ranges,
    side_and_unit,
    start_of_a_pair,
)
from csj_ray.datasets.names import SPLIT_WORD, VAGUE_SPLIT, joined, words
from csj_ray.datasets.text import Column, Lines, heading_key
from csj_ray.errors import UserError, suggestion
from csj_ray.storage import Location

SIDES = ("start", "end")
ROLES = ("path", "label", "split", "group", *SIDES)
Headings = Mapping[str, tuple[str, ...]]  # for each role, patterns in the order that they are tried

_MOST_SPLITS = 8  # distinct values, in a column whose heading does not plainly say "split"


_USUAL: Headings = {
    "path": PATH_HEADINGS,
    "label": (LABEL_HEADING,),
    "split": (SPLIT_HEADING,),
    "group": (GROUP_HEADING,),
}


@dataclass(frozen=True)
class Table:
    lines: Lines  # below the header
    cells: dict[str, pa.Array]  # by their role, as text
    unit: str = "seconds"  # of the start and the end
    form: str | None = None  # of a list without a header, unless that is obvious
    headings: dict[str, str] = field(default_factory=dict)  # of the cells
    unread: tuple[str, ...] = ()  # the headings of the other columns
    doubts: tuple[str, ...] = ()  # as a Manifest's
    split_by: str | None = None  # what gave the split, if no column did

    @property
    def notes(self) -> list[str]:
        """How it was read, where that is not obvious."""
        read = [f"read as {self.form}"] if self.form else []
        shown = [role for role in ROLES[2:] if role in self.headings]
        read += [f"'{self.headings[role]}' gives the {role}" for role in shown]
        read += [f"times are in {self.unit}"] * ("start" in self.cells)
        read += [f"{self.split_by} give the split"] * bool(self.split_by)
        if self.unread:
            read.append("not read: " + ", ".join(f"'{heading}'" for heading in self.unread))
        return [f"columns of {self.lines.file.name}: {'; '.join(read)}"] if read else []


def read_table(
    file: Location, chosen: ColumnsConfig, usual: Headings | None = None
) -> Table | Lines:
    """Its lines, if it has no header with a column of paths."""
    patterns = {**_USUAL, **(usual or {})}
    given = {role: heading_key(name) for role in ROLES if (name := getattr(chosen, role))}
    if NO_COLUMN in map(given.get, SIDES):
        given |= dict.fromkeys(SIDES, NO_COLUMN)
    if re.search(JSON_SUFFIX + "$", file.name):
        body, columns = read_json(file)
        header = body
    else:
        lines, first = with_plain_header(Lines.raw(file))
        if first and patterns["path"] == PATH_HEADINGS:
            patterns["path"] = (re.escape(first),)
        key = re.escape(given["path"]) if "path" in given else "|".join(patterns["path"])
        if not (found := lines.table(key)):
            if "path" in given:
                raise UserError(f"{file} has no column '{given['path']}'; check data.columns.")
            return lines
        header, body, columns = found
    if given.get("label") == FOLDER_LABEL and all(each.key != FOLDER_LABEL for each in columns):
        given["label"] = NO_COLUMN
    taken = {
        role: _named(body, columns, role, name) for role, name in given.items() if name != NO_COLUMN
    }
    for role in (role for role in ROLES if role not in given):
        free = [column for column in columns if column not in taken.values()]
        if len(fitting := _fitting(role, patterns, free, chosen.unit)) > 1:
            one, other, *_ = (column.heading for column in fitting)
            remedy = f"choose with data.columns.{role}"
            header.require([False], f"has two {role} columns, '{one}' and '{other}'; {remedy}")
        if fitting:
            taken[role] = fitting[0]
    if "path" not in taken:
        raise UserError(f"{file} has no column of videos; name it with data.columns.path.")
    unread = [column for column in columns if column not in taken.values() and column.heading]
    cells = {role: column.cells for role, column in taken.items()}
    headings = {role: column.heading for role, column in taken.items()}
    times = [taken[side] for side in SIDES if side in taken]
    unit = _unit(header, times, unread if "start" not in given else [], chosen)
    doubts = tuple(
        f"{file} has the column '{column.heading}', whose videos may belong together; set "
        f"data.columns.group={column.key} to keep them on one side of a split, or "
        f"data.columns.group={NO_COLUMN}."
        for column in unread
        if "group" not in {*given, *taken} and _may_be_group(column, cells, cells["path"])
    )
    return Table(body, cells, unit, None, headings, tuple(each.heading for each in unread), doubts)


def _fitting(
    role: str, patterns: Headings, columns: list[Column], unit: str | None
) -> list[Column]:
    if role in SIDES:  # of several pairs, the one in seconds does not depend on the frame rate
        tiers = [
            [column for column in columns if side_and_unit(column.heading) == (role, each)]
            for each in (unit or "seconds", "seconds", "milliseconds", "frames")
        ]
    else:
        tiers = [
            [
                column
                for column in columns
                if re.fullmatch(pattern, column.key) or (role == "split" and _holds_splits(column))
            ]
            for pattern in patterns[role]
        ]
    return next(filter(None, tiers), [])


def _unit(header: Lines, times: list[Column], unread: list[Column], chosen: ColumnsConfig) -> str:
    """Of the times. Refuses a table that seems to have some, unless both ends are read."""
    found = [column.heading for column in times]
    perhaps = found[0] if len(found) == 1 else not found and start_of_a_pair(unread)
    if perhaps:
        header.require(
            [False],
            f"has the column '{perhaps}', which may give the times of "
            "spans; name both with data.columns.start and data.columns.end, or set "
            f"data.columns.start={NO_COLUMN} if the files are already cut",
        )
    if not times:
        refuse_ranges(header, unread)
    elif not chosen.unit:
        refuse_minutes(header, times, unread)
    units = {side_and_unit(heading)[1] or "seconds" for heading in found}
    if len(units) > 1 and not chosen.unit:
        header.require([False], "has a start and an end in different units; use one for both")
    return chosen.unit or min(units, default="seconds")


def _named(lines: Lines, columns: list[Column], role: str, name: str) -> Column:
    for column in columns:
        if column.key == name:
            return column
    raise UserError(
        f"{lines.file} has no column '{name}', which data.columns.{role} names; "
        + suggestion(name, (column.heading for column in columns))
    )


def _holds_splits(column: Column) -> bool:
    if len(distinct := pc.unique(column.cells)) > _MOST_SPLITS:
        return False
    values = [words(value) for value in distinct.to_pylist()]
    is_flag = len(values) == 2 and re.search(SPLIT_WORD, words(column.heading))  # used_for_testing
    return bool(is_flag) or any(re.fullmatch(f"{SPLIT_WORD}|{VAGUE_SPLIT}", v) for v in values)


def _may_be_group(column: Column, cells: Mapping[str, pa.Array], videos: pa.Array) -> bool:
    """Whether its heading may name a source, and it ties some videos of a class but not all."""
    if not re.fullmatch(PERHAPS_GROUP, heading_key(words(column.heading))):
        return False
    labels = cells.get("label", pa.repeat("", len(videos)))
    is_given = pc.not_equal(column.cells, "")
    values, tied, pairs, classes = (
        len(pc.unique(each.filter(is_given)))
        for each in (column.cells, videos, joined(labels, "\n", column.cells), labels)
    )
    return values < tied and pairs > classes
