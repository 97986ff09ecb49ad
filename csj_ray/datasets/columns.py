"""Which columns of a table hold the path, the label, the split and the group."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, ColumnsConfig
from csj_ray.datasets.names import SPLIT_WORD
from csj_ray.datasets.text import Column, Lines, heading_key
from csj_ray.errors import UserError, suggestion

_ID = r"s?(_?(id|name|index|idx|no|number))?"
LABEL_HEADING = rf"(label|class|category|action|target|tag){_ID}"
SPLIT_HEADING = r"(.*_)?(split|subset|set|partition|phase|fold)(_.*|\d+)?|(is_?)?" + SPLIT_WORD
GROUP_HEADING = (
    r"(group|subject|person|participant|patient|actor|speaker|signer|performer|recording"
    rf"|(source|original|parent)_video){_ID}"
)
# These may name a source or something else, as "source" may be a film or "youtube".
_PERHAPS_GROUP = (
    r"(source|camera|session|scene|user|channel|uploader|author|site|location|movie|film|episode"
    rf"|match|game|player|animal|individual){_ID}|(video|youtube)_?id"
)
_MOST_SPLITS = 8  # distinct values, in a column that is known for a split by its values alone


@dataclass(frozen=True)
class Table:
    lines: Lines  # below the header
    cells: dict[str, pa.Array]  # by what they hold, as text
    headings: dict[str, str] = field(default_factory=dict)  # of those
    unread: tuple[str, ...] = ()  # the headings of the other columns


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
        if role == "group" and not fitting:
            _refuse_doubtful_groups(header, free)
        if len(fitting) > 1:
            one, other, *_ = (column.heading for column in fitting)
            remedy = f"choose with data.columns.{role}" if role in asdict(chosen) else "keep one"
            header.require([False], f"has two {role} columns, '{one}' and '{other}'; {remedy}")
        if fitting:
            taken[role] = fitting[0]
    unread = (column.heading for column in columns if column not in taken.values())
    cells = {role: column.cells for role, column in taken.items()}
    headings = {role: column.heading for role, column in taken.items()}
    return Table(body, cells, headings, tuple(filter(None, unread)))


def _named(lines: Lines, columns: list[Column], role: str, name: str) -> Column:
    for column in columns:
        if column.key == name:
            return column
    raise UserError(
        f"{lines.file} has no column '{name}', which data.columns.{role} names; "
        + suggestion(name, (column.heading for column in columns))
    )


def _holds_splits(column: Column) -> bool:
    values = pc.unique(column.cells)
    return len(values) <= _MOST_SPLITS and any(
        re.fullmatch(SPLIT_WORD, value.lower()) for value in values.to_pylist()
    )


def _refuse_doubtful_groups(header: Lines, columns: list[Column]) -> None:
    for column in columns:
        if re.fullmatch(_PERHAPS_GROUP, column.key):
            header.require(
                [not 1 < len(pc.unique(column.cells)) < len(column.cells)],
                f"has the column '{column.heading}', whose videos may belong together; set "
                f"data.columns.group={column.key} to keep them on one side of a split, or "
                f"data.columns.group={NO_COLUMN}",
            )
