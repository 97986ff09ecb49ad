"""Training curves, as coordinates for the page's SVG."""

import math
from dataclasses import dataclass
from statistics import fmean

WIDTH, HEIGHT = 240, 110  # of the plotting area, in pixels
MOST_POINTS = 80  # of a line; neighbours are averaged down to this
UNPLOTTED = {"step", "last_loss", "data_wait", "monitor/videos", "monitor/groups"}

Row = dict[str, float]


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, list[str]]  # each series' "x,y" points
    ticks: list[tuple[float, str]]  # height and label
    last_step: int


def charts_of(rows: list[Row], only: str | None = None) -> list[Chart]:
    """From the rows of a history.json. Series named "group/..." share a chart."""
    groups: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for row in rows:
        for name, value in row.items():
            if (
                name not in UNPLOTTED
                and not name.endswith(("_low", "_high"))
                and only in (None, name)
            ):
                group, _, series = name.partition("/")
                lines = groups.setdefault(f"{group}/" if series else group, {})
                lines.setdefault(series, []).append((row["step"], value))
    return [_chart(title, lines, int(rows[-1]["step"])) for title, lines in groups.items()]


def _chart(title: str, lines: dict[str, list[tuple[float, float]]], last_step: int) -> Chart:
    lines = {name: _thinned(points) for name, points in lines.items()}
    values = [value for points in lines.values() for _, value in points]
    ticks = round_ticks(min(values), max(values))

    def height(value: float) -> float:
        return round(HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    drawn = {
        name: [f"{WIDTH * step / last_step:.0f},{height(value):g}" for step, value in points]
        for name, points in lines.items()
    }
    return Chart(title, drawn, [(height(tick), f"{tick:g}") for tick in ticks], last_step)


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    size = math.ceil(len(points) / MOST_POINTS)
    parts = (points[start : start + size] for start in range(0, len(points), size))
    return [(fmean(x for x, _ in part), fmean(y for _, y in part)) for part in parts]


def round_ticks(low: float, high: float) -> list[float]:
    """A few round values that span a range."""
    rough = max(high - low, abs(high) / 1000) / 4 or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
