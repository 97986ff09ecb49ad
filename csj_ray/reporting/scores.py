"""The numbers of a report: a run's results, gathered into its recipe's tables."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any

from csj_ray.config.overrides import parse_overrides, sweep_points
from csj_ray.config.schema import FEW_LABELS
from csj_ray.config.validation import Values
from csj_ray.records import Record
from csj_ray.reporting.caveats import uses_frame_cache
from csj_ray.reporting.footing import (
    COUNTS,
    HEADLINES,
    Sample,
    counts_text,
    headlines,
    interval,
    scored_on,
)
from csj_ray.reporting.page.details import logged_rows

SEED, SPLIT = "seed", "data.split"
LABELLED = "labelled_videos"
_SPLIT_NOTES = {
    "validation": "Validation scores are on held-out training videos, not on the test split.",
    "held out by us": "The dataset has no official split to score on, so one was held out.",
    "val": "Scores marked val are on the dataset's val split.",
}


@dataclass(frozen=True)
class Cell:
    metric: str
    nodes: Sequence[str] = ()  # that it is the mean of
    values: Sequence[float] = ()  # one for each seed
    missing: int = 0  # seeds that have no such score
    counts: Values = field(default_factory=dict)  # of COUNTS; the most that any of its nodes has
    scored_on: Sequence[str] = ()  # unless on a given test split
    cached: bool = False
    paper: float | None = None
    digits: int | None = None  # after the point
    shows_error: bool = False  # the standard error, in place of the deviation
    interval: tuple[float, float] | None = None  # 95%; of a mean, the mean of its nodes'
    sample: Sample = field(default_factory=Sample)  # the smallest of its nodes'
    words: str = ""  # in place of a number

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values else None

    @property
    def deviation(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    @property
    def spread(self) -> float | None:
        return self.deviation and self.deviation / math.sqrt(len(self.values) ** self.shows_error)

    @property
    def text(self) -> str:
        if self.mean is None:
            return "no result" if self.missing else self.words
        is_fine = self.metric.startswith("loss") or 0 < abs(self.mean) < 0.1
        style = (".3g" if is_fine else ".1f") if self.digits is None else f".{self.digits}f"
        figures = (value for value in (self.mean, self.spread) if value is not None)
        return " ± ".join(format(value, style) for value in figures)

    @property
    def bounds(self) -> str:
        return "[{:.1f}, {:.1f}]".format(*self.interval) if self.interval else ""

    @property
    def remarks(self) -> list[str]:
        within = ["95%: {:.1f} to {:.1f}".format(*self.interval)] if self.interval else []
        return within + self.footing

    @property
    def footing(self) -> list[str]:
        """The remarks besides its interval."""
        seeds = len(self.values)
        remarks = {
            str(self.sample): self.sample.size,
            f"n={seeds}" + f" of {seeds + self.missing}" * bool(self.missing): seeds > 1
            or (seeds and self.missing),
        }
        shown = [remark for remark, applies in remarks.items() if applies]
        return [*shown, *self.scored_on, *counts_text(self.counts)]

    @property
    def in_full(self) -> str:
        return self.text + (f" ({', '.join(self.remarks)})" if self.remarks else "")


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    notes: list[str] = field(default_factory=list)
    plot: str | None = None  # as in TableConfig
    verdict: str = ""  # what follows from it, in a sentence or two
    chosen: str | None = None  # the label of the row that won
    lines: Sequence[str] = ()  # of the plot, for each row; otherwise all rows are one line

    @property
    def compared(self) -> list[bool]:
        """Whether each column has figures of the paper's."""
        columns = range(len(self.columns))
        return [any(cells[index].paper is not None for _, cells in self.rows) for index in columns]

    @staticmethod
    def shared_footing(row: Sequence[Cell]) -> list[str]:
        """The remarks that hold for every score of a row, and so need saying only once."""
        found = [cell.footing for cell in row if cell.nodes and cell.values]
        return [each for each in next(iter(found), []) if all(each in other for other in found)]


class Scores:
    def __init__(self, record: Record, shown: Collection[str] | None = None) -> None:
        """Nodes that are not `shown` get no row, but a mean still has their caveats."""
        self.record = record
        self.done = {n: e for n, e in record.results.items() if e["status"] == "done"}
        self.shown = {n: e for n, e in self.done.items() if shown is None or n in shown}
        self.merged_into = {
            (each["node"], _text(each["point"])): name
            for name, entry in self.shown.items()
            for each in entry["stands_for"]
        }
        points = sweep_points(_sweep(record.run))
        self.averaged = [key for key in (SEED, SPLIT) if key in points[0]]
        # The other swept keys, as they follow a row's label -> a seed -> its points, one a split.
        self.sweep: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.but_labels: dict[str, str] = {}  # each of those, less the number of labels
        for point in points:
            suffix = _suffix(point, self.averaged)
            self.but_labels[suffix] = _suffix(point, [*self.averaged, *FEW_LABELS])
            self.sweep[suffix][point.get(SEED, 0)].append(_text(point))

    def recipe_table(self, spec: Values) -> Table:
        """`spec` is a TableConfig, as run.json has it."""
        metrics, rows = [column["metric"] for column in spec["columns"]], []
        for row in spec["rows"]:
            nodes = (
                row["nodes"] if len(row["nodes"]) > 1 else (row["nodes"] or [None]) * len(metrics)
            )
            columns = list(zip(nodes, metrics, row["paper"] or [None] * len(metrics), strict=True))
            for suffix in self.sweep if any(nodes) else [""]:
                label = row["label"] + suffix
                if metrics[0] == "step":
                    logged = [self._mean(suffix, node, "steps") for node in nodes]
                    rows += [(label, cells) for cells in self._by_step(logged, metrics)]
                else:
                    rows.append((label, [self._mean(suffix, *c) for c in columns]))
        for _, cells in rows:
            cells[:] = (
                replace(cell, digits=column["digits"], shows_error=spec["spread"] == "error")
                for cell, column in zip(cells, spec["columns"], strict=True)
            )
        titles = [column["title"] for column in spec["columns"]]
        return replace(noted_table(spec["title"], titles, rows, self.averaged), plot=spec["plot"])

    def _by_step(self, cells: list[Cell], metrics: list[str]) -> list[list[Cell]]:
        """A row for each step at which the nodes of every column logged its metric."""
        columns = []
        for cell, metric in zip(cells[1:], metrics[1:], strict=True):
            logs = [logged_rows(self.record.output / self.done[n]["folder"]) for n in cell.nodes]
            series = [{row["step"]: row[metric] for row in log if metric in row} for log in logs]
            each = len(series) // max(len(cell.values), 1)  # a seed's nodes, one for each split
            columns.append(
                {
                    step: replace(
                        cell,
                        metric=metric,
                        interval=None,
                        values=[
                            fmean(split[step] for split in series[first : first + each])
                            for first in range(0, len(series), each)
                        ],
                    )
                    for step in _shared(series)
                }
            )
        return [
            [Cell("step", values=[step]), *(column[step] for column in columns)]
            for step in _shared(columns)
        ]

    def means_table(self) -> Table:
        """Every node that the recipe declares, over the seeds."""
        own: dict[str, dict[str, None]] = defaultdict(dict)
        for (node, _), name in self.merged_into.items():
            own[node] |= dict.fromkeys(headlines(self.done[name]["metrics"]))
        metrics = self._metrics()
        rows = [
            (node + suffix, [self._mean(suffix, node if m in has else None, m) for m in metrics])
            for node, has in own.items()
            for suffix in self.sweep
            if has
        ]
        return noted_table("Means over the sweep", metrics, rows, self.averaged)

    def labels_table(self) -> Table | None:
        """Each classifier's score against its labels, if their number is swept."""
        scores = {
            node: found[0]
            for (node, _), name in self.merged_into.items()
            if LABELLED in (metrics := self.done[name]["metrics"]) and (found := headlines(metrics))
        }
        if not scores or all(suffix == rest for suffix, rest in self.but_labels.items()):
            return None
        rows, lines = [], []
        for node, metric in scores.items():
            for suffix, rest in self.but_labels.items():
                videos = self._mean(suffix, node, LABELLED).mean
                count = Cell(LABELLED, values=[videos] if videos else [], digits=0)
                rows.append((node + suffix, [count, self._mean(suffix, node, metric)]))
                lines.append(node + rest)
        columns = ["Labelled videos", " or ".join(dict.fromkeys(scores.values()))]
        table = noted_table("Accuracy against labels", columns, rows, self.averaged)
        return replace(table, plot="log", lines=lines)

    def nodes_table(self) -> Table:
        metrics = self._metrics()
        rows = [
            (name, [self._cell(m, [[name]] if m in has else []) for m in metrics])
            for name, entry in self.shown.items()
            if (has := headlines(entry["metrics"]))
        ]
        return noted_table("Scores of every node", metrics, rows, [])

    def _metrics(self) -> list[str]:
        found = {name for entry in self.shown.values() for name in headlines(entry["metrics"])}
        return [name for name in HEADLINES if name in found] + sorted(found - set(HEADLINES))

    def _mean(self, suffix: str, node: str | None, metric: str, paper: float | None = None) -> Cell:
        if node is None:
            return Cell(metric, paper=paper)
        seeds: dict[frozenset[str], list[str]] = {}  # by their keys: a merged node counts once
        missing = 0
        for points in self.sweep[suffix].values():
            names = [self.merged_into.get((node, point), "") for point in points]
            if metric == "top1" and any(n and "mAP" in self.done[n]["metrics"] for n in names):
                metric, paper = "mAP", None  # a recipe cannot know that videos have several labels
            # A seed that lacks a split would be a mean of other videos than the rest.
            if all(
                n and isinstance(self.done[n]["metrics"].get(metric), int | float) for n in names
            ):
                by_key = {self.done[name]["key"]: name for name in names}
                seeds[frozenset(by_key)] = list(by_key.values())
            else:
                missing += 1
        return self._cell(metric, list(seeds.values()), missing, paper)

    def _cell(
        self, metric: str, seeds: list[list[str]], missing: int = 0, paper: float | None = None
    ) -> Cell:
        nodes = [name for splits in seeds for name in splits]
        sources = [entry for name in nodes for entry in self._sources(name)]
        measured = [self.done[name]["metrics"] for name in nodes]
        bounds = [found for metrics in measured if (found := interval(metrics, metric))]
        low, high = map(fmean, zip(*bounds or [(0, 0)], strict=True))
        return Cell(
            metric,
            nodes,
            [fmean(self.done[name]["metrics"][metric] for name in splits) for splits in seeds],
            missing,
            {name: max((e["metrics"].get(name, 0) for e in sources), default=0) for name in COUNTS},
            sorted({name for entry in sources if (name := scored_on(entry))}),
            any(map(uses_frame_cache, sources)),
            paper,
            interval=(low, high) if bounds and len(bounds) == len(nodes) else None,
            sample=min((Sample.behind(e["metrics"], metric) for e in sources), default=Sample()),
        )

    def _sources(self, name: str) -> list[Values]:
        """The entries that measured a node's scores: its own, or for a mean, its parents'."""
        entry = self.done[name]
        parents = [p for p in entry["parents"] if entry["kind"] == "mean" and p in self.done]
        return [source for parent in parents for source in self._sources(parent)] or [entry]


def noted_table(
    title: str, columns: list[str], rows: list[tuple[str, list[Cell]]], over: Collection[str]
) -> Table:
    """With the notes that its cells call for. `over` are the swept keys that were averaged."""
    cells = [cell for _, cells in rows for cell in cells]
    is_error = any(cell.shows_error for cell in cells)
    spread = "standard error" if is_error else "sample standard deviation"
    notes = {
        f"Ours are the mean ± the {spread} over n seeds; n=1 where none is given.": SEED in over,
        f"Each seed's score is a mean over the sweep of {SPLIT}.": SPLIT in over,
        "The published figures are quoted, and were not measured here.": any(
            cell.paper is not None for cell in cells
        ),
        "A 95% interval, in brackets, shows how a score depends on which videos were scored. It "
        "counts groups of related videos, and says nothing of another seed.": any(
            cell.interval for cell in cells
        ),
        **{
            note: any(name in cell.scored_on for cell in cells)
            for name, note in _SPLIT_NOTES.items()
        },
        **{
            note: any(cell.counts.get(name) for cell in cells) for name, (_, note) in COUNTS.items()
        },
        "Videos have several labels, so classifiers are scored by mAP.": any(
            cell.values and cell.metric == "mAP" for cell in cells
        ),
        "The monitor's scores are retrieval among training videos.": any(
            cell.values and cell.metric.startswith("monitor/recall") for cell in cells
        ),
        "Frames came from the frame cache, which is lossy.": any(cell.cached for cell in cells),
    }
    return Table(title, columns, rows, [note for note, applies in notes.items() if applies])


def _suffix(point: Values, left_out: Sequence[str]) -> str:
    rest = [f"{key}={_text(value)}" for key, value in point.items() if key not in left_out]
    return f" [{', '.join(rest)}]" if rest else ""


def _sweep(run: Values) -> Values:
    """A record without one is from before `weights` could be swept."""
    words = [word for word in run["overrides"] if not word.lstrip("+").startswith("weights=")]
    return dict(run["sweep"]) if "sweep" in run else parse_overrides(words)


def _shared(series: Sequence[dict[float, Any]]) -> list[float]:
    return sorted(set(series[0]).intersection(*series)) if series else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
