"""Which columns of a table hold the path, the label, the split and the group."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, ColumnsConfig
from csj_ray.datasets.names import SPLIT_WORD, VAGUE_SPLIT, joined, words
from csj_ray.datasets.text import Column, Lines, heading_key
from csj_ray.errors import UserError, suggestion

_ID = r"s?(_?(id|name|index|idx|no|num|number|key|code|uu?id))?"
LABEL_HEADING = rf"(label|class|category|action|target|tag){_ID}"
SPLIT_HEADING = (
    rf"(.*_)?(split|subset|set|partition|phase|k?fold|h[eo]ld_?out)(_.*|\d+|{_ID})"
    rf"|(is_?)?{SPLIT_WORD}"
)
_GROUP_WORD = (
    "group|grp|subject|subj|person|participant|patient|actor|speaker|signer|performer|recording"
    "|(source|original|parent)_?video"
)
GROUP_HEADING = f"({_GROUP_WORD}){_ID}"
# These may name a source or something else, as "source" may be a film or "youtube".
_PERHAPS_GROUP = (
    rf"(.*_)?({_GROUP_WORD}|source|cam|camera|session|scene|take|trial|user|channel|uploader|author"
    r"|site|location|movie|film|episode|match|game|player|driver|animal|individual)"
    rf"{_ID}(_.*)?|(.*_|video|youtube|p|uu?)?id"
)
_MOST_SPLITS = 8  # distinct values, in a column whose heading does not plainly say "split"


@dataclass(frozen=True)
class Table:
    lines: Lines  # below the header
    cells: dict[str, pa.Array]  # by what they hold, as text
    headings: dict[str, str] = field(default_factory=dict)  # of those
    unread: tuple[str, ...] = ()  # the headings of the other columns
    doubts: tuple[str, ...] = ()  # as a Manifest's


def read_table(lines: Lines, patterns: Mapping[str, str], chosen: ColumnsConfig) -> Table | None:
    """None if no header has the first of `patterns`, which give each column's usual headings."""
    given = {role: heading_key(name) for role, name in asdict(chosen).items() if name}
    first = next(iter(patterns))
    found = lines.table(re.escape(given[first]) if first in given else patterns[first])
    if not found:
        if first in given:
            raise UserError(f"{lines.file} has no column '{given[first]}'; check data.columns.")
        return None
    header, body, columns = found
    patterns = {**patterns, "label": LABEL_HEADING, "split": SPLIT_HEADING, "group": GROUP_HEADING}
    taken = {
        role: _named(lines, columns, role, name)
        for role, name in given.items()
        if name != NO_COLUMN and role in patterns
    }
    for role in (role for role in patterns if role not in given):
        free = [column for column in columns if column not in taken.values()]
        fitting = [column for column in free if re.fullmatch(patterns[role], column.key)]
        if role == "split":
            fitting = [c for c in free if c in fitting or _holds_splits(c)]
        if len(fitting) > 1:
            one, other, *_ = (column.heading for column in fitting)
            remedy = f"choose with data.columns.{role}" if role in asdict(chosen) else "keep one"
            header.require([False], f"has two {role} columns, '{one}' and '{other}'; {remedy}")
        if fitting:
            taken[role] = fitting[0]
    unread = [column for column in columns if column not in taken.values() and column.heading]
    cells = {role: column.cells for role, column in taken.items()}
    headings = {role: column.heading for role, column in taken.items()}
    doubts = tuple(
        f"{lines.file} has the column '{column.heading}', whose videos may belong together; set "
        f"data.columns.group={column.key} to keep them on one side of a split, or "
        f"data.columns.group={NO_COLUMN}."
        for column in unread
        if "group" not in {*given, *taken} and _may_be_group(column, cells, cells[first])
    )
    return Table(body, cells, headings, tuple(column.heading for column in unread), doubts)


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
    if not re.fullmatch(_PERHAPS_GROUP, heading_key(words(column.heading))):
        return False
    labels = cells.get("label", pa.repeat("", len(videos)))
    is_given = pc.not_equal(column.cells, "")
    values, tied, pairs, classes = (
        len(pc.unique(each.filter(is_given)))
        for each in (column.cells, videos, joined(labels, "\n", column.cells), labels)
    )
    return values < tied and pairs > classes
