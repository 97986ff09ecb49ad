"""Tables on a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from csj_ray.reporting.scores import Cell, Table


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def print_table(table: Table) -> None:
    rows = [(table.title, *table.columns, "")]
    for label, cells in table.rows:
        shared = table.shared_footing(cells)
        rows.append((label, *(_cell(cell, shared) for cell in cells), ", ".join(shared)))
    print_columns(rows)
    for note in table.notes:
        print(printable(note))


def _cell(cell: Cell, said: Sequence[str]) -> str:
    own = ", ".join(remark for remark in cell.footing if remark not in said)
    return " ".join(filter(None, [cell.text, cell.bounds, own and f"({own})"]))


def printable(text: str) -> str:
    """A name from a file must not be able to steer the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def in_units(size: float) -> str:
    """From bytes."""
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return f"{size / 1e3:.0f} kB"
