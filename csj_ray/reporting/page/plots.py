"""A table's second column over its first, with bars for the spread, as coordinates for an SVG."""

import math
from dataclasses import dataclass
from itertools import repeat

from csj_ray.reporting.page.charts import round_ticks
from csj_ray.reporting.scores import Table

WIDTH, HEIGHT, INSET = 400, 220, 16  # of the plotting area, in pixels


@dataclass(frozen=True)
class Plot:
    lines: dict[str, list[tuple[float, float, float]]]  # x, y, and half the length of the bar
    x_ticks: list[tuple[float, str]]  # place and label
    y_ticks: list[tuple[float, str]]
    size: tuple[int, int] = (WIDTH, HEIGHT)


def plot_of(table: Table) -> Plot | None:
    """None if the table asks for none, or has no point to draw."""
    is_log = table.plot == "log"
    rows = zip(table.lines or repeat(""), table.rows if table.plot else [], strict=False)
    found = sorted(
        (x.mean, y.mean, y.spread or 0.0, line)
        for line, (_, (x, y, *_)) in rows
        if x.mean is not None and y.mean is not None and (x.mean > 0 or not is_log)
    )
    if not found:
        return None
    marks = sorted({x for x, *_ in found}) if is_log else round_ticks(found[0][0], found[-1][0])
    levels = round_ticks(min(y - e for _, y, e, _ in found), max(y + e for _, y, e, _ in found))
    scale = math.log if is_log else float
    left, span = scale(marks[0]), scale(marks[-1]) - scale(marks[0]) or 1
    rise = HEIGHT / (levels[-1] - levels[0])

    def across(x: float) -> float:
        return round(INSET + (WIDTH - 2 * INSET) * (scale(x) - left) / span, 1)

    def down(y: float) -> float:
        return round(rise * (levels[-1] - y), 1)

    lines: dict[str, list[tuple[float, float, float]]] = {line: [] for line in table.lines}
    for x, y, spread, line in found:
        lines.setdefault(line, []).append((across(x), down(y), round(rise * spread, 1)))
    return Plot(
        lines,
        [(across(x), format(x, ".2g" if is_log and x < 10 else "g")) for x in marks],
        [(down(y), f"{y:g}") for y in levels],
    )
