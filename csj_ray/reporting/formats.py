"""A table as Markdown, LaTeX and CSV. In each, whatever a user named stays text."""

import csv
import html
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from csj_ray.reporting.latex import as_latex
from csj_ray.reporting.scores import Table

CSV_HEADINGS = (
    *("row", "column", "mean", "sd", "n", "missing", "paper"),
    *("left_out", "on_validation", "nodes", "notes"),
    *("low", "high", "videos", "groups", "remarks"),
)


def as_markdown(table: Table, warnings: Sequence[str]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in _grid(table))
    rule = "| --- |" + " ---: |" * (len(_headings(table)) - 1)
    paragraphs = [
        f"## {_markdown(table.title)}",
        *([f"> **{_markdown(table.verdict)}**"] if table.verdict else []),
        *(f"**{_markdown(warning)}**" for warning in warnings),
        "\n".join([head, rule, *body]),
        *map(_markdown, table.notes),
    ]
    return "\n\n".join(paragraphs) + "\n"


def as_csv(table: Table, warnings: Sequence[str]) -> str:
    """One line for each score, unrounded."""
    notes = " ".join([table.verdict, *warnings, *table.notes]).lstrip()
    lines: list[Sequence[object]] = [CSV_HEADINGS]
    for label, cells in table.rows:
        for column, cell in zip(table.columns, cells, strict=True):
            if cell.text or cell.paper is not None:
                ours = (cell.words or cell.mean, cell.deviation, len(cell.values), cell.missing)
                about = (cell.counts.get("left_out", 0), "validation" in cell.scored_on)
                lines.append(
                    (
                        *(label, column, *ours, cell.paper),
                        *(about if cell.values else (None, None)),
                        *(" ".join(cell.nodes), notes, *(cell.interval or (None, None))),
                        *(count or None for count in cell.sample[:2]),
                        ", ".join(cell.remarks),
                    )
                )
    return csv_text(lines)


def csv_text(lines: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def table_files(
    tables: Mapping[str, Table], warnings: Sequence[str], source: str
) -> dict[str, str]:
    """The text of each file. `tables` are by their paths, less the endings."""
    texts = {}
    for path, table in tables.items():
        sourced = replace(table, notes=[*table.notes, source])
        texts[f"{path}.md"] = as_markdown(sourced, warnings)
        texts[f"{path}.csv"] = as_csv(sourced, warnings)
        texts[f"{path}.tex"] = as_latex(table, warnings, path.removeprefix("tables/"), source)
    return texts


def _headings(table: Table) -> list[str]:
    headings = [""]
    for title, is_compared in zip(table.columns, table.compared, strict=True):
        headings += [f"{title} (ours)", f"{title} (paper)"] if is_compared else [title]
    return headings


def _grid(table: Table) -> list[list[str]]:
    grid = [_headings(table)]
    compared = table.compared
    for label, cells in table.rows:
        grid.append([label])
        for cell, is_compared in zip(cells, compared, strict=True):
            grid[-1].append(cell.in_full)
            if is_compared:
                grid[-1].append("" if cell.paper is None else str(cell.paper))
    return [list(map(_markdown, row)) for row in grid]


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~$#]|:(?=//)", r"\\\g<0>", " ".join(text.split()))
    return html.escape(escaped, quote=False)


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]", value)
    return f"'{value}" if is_formula else value
