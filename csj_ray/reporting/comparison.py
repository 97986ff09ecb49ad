"""Several runs side by side: their scores, the settings that differ, and their loss curves."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from csj_ray.errors import UserError
from csj_ray.records import Record, run_ids
from csj_ray.records.finding import declared_name, matching, with_nodes
from csj_ray.reporting.caveats import incomplete, reduced
from csj_ray.reporting.differences import settings_behind, values_in, varying
from csj_ray.reporting.folder import PAGE, replace_report
from csj_ray.reporting.footing import Sample, scored_on
from csj_ray.reporting.formats import table_files
from csj_ray.reporting.page.charts import Chart, charts_of
from csj_ray.reporting.page.details import NODES_IN_FULL, logged_rows
from csj_ray.reporting.report import templates, without_reports
from csj_ray.reporting.scores import Cell, Scores, Table, noted_table
from csj_ray.reporting.verdicts import verdict_tables
from csj_ray.storage import Location

NAMED = 5  # nodes in a warning

Row = tuple[list[str], list[str]]  # of a setting: some nodes, and its value in each run, or ""


class Comparison:
    def __init__(self, records: Sequence[Record], nodes: Collection[str] = ()) -> None:
        """`nodes` are as `--node` takes them."""
        names = {name for record in records for name in record.run["nodes"]}
        self.kept = set(matching(names, nodes, "The comparison"))
        self.whole = dict(zip(_labels(records), map(without_reports, records), strict=True))
        self.records = {label: with_nodes(each, self.kept) for label, each in self.whole.items()}
        self.tables = {"scores": self._scores(), "settings": self._settings()}
        self.warnings = [*self._other_videos(), *self._caveats()]

    def write(self, folder: Location, force: bool = False) -> Location:
        """Returns the page."""
        runs = ", ".join(f"{record.run['id']} ({name})" for name, record in self.records.items())
        texts = table_files(self.tables, self.warnings, f"From the runs {runs}.")
        texts[PAGE] = (
            templates({})
            .get_template("comparison.html")
            .render(
                records=self.records,
                verdicts={name: verdict_tables(r.results) for name, r in self.records.items()},
                tables=self.tables,
                warnings=self.warnings,
                charts=self._losses(),
            )
        )
        replace_report(folder, texts, force)
        return folder / PAGE

    def _scores(self) -> Table:
        """A row for each score of each node, which is a mean where seeds or splits were swept."""
        rows: dict[str, dict[str, Cell]] = defaultdict(dict)
        averaged: set[str] = set()
        for label, record in self.whole.items():
            scores = Scores(record, self.kept)
            averaged.update(scores.averaged)
            for node, cells in scores.means_table().rows:
                for cell in (cell for cell in cells if cell.text):
                    rows[f"{node}: {cell.metric}"][label] = cell
        body = [(n, [row.get(k, Cell("")) for k in self.records]) for n, row in rows.items()]
        return noted_table("Scores", list(self.records), body, averaged)

    def _settings(self) -> Table:
        """Nodes are compared with those of their name, and share a row where they agree."""
        settings = [settings_behind(record) for record in self.whole.values()]
        groups: dict[str, list[list[dict[str, str]]]] = defaultdict(lambda: [[] for _ in settings])
        for column, found in enumerate(settings):
            for name in (name for name in found if name in self.kept and "#" not in name):
                groups[declared_name(name)][column].append(found[name])
        rows: dict[str, list[Row]] = defaultdict(list)
        for node, columns in groups.items():
            for key in varying([each for column in columns for each in column]):
                values = [", ".join(values_in(column, key)) for column in columns]
                if len(set(values) - {""}) > 1:
                    _merge(rows[key], node, values)
        body = [
            (key + f" ({', '.join(nodes)})" * (len(found) > 1), [Cell("", words=v) for v in values])
            for key, found in sorted(rows.items())
            for nodes, values in found
        ]
        return Table("Settings that differ", list(self.records), body)

    def _caveats(self) -> list[str]:
        runs: dict[str, list[str]] = defaultdict(list)
        for label, record in self.records.items():
            for warning in filter(None, (reduced(record), incomplete(record))):
                runs[warning].append(label)
        return [f"{', '.join(labels)}: {warning}" for warning, labels in runs.items()]

    def _other_videos(self) -> list[str]:
        """Older records have no fingerprint, so the counts and the splits are compared too."""
        seen: dict[tuple[str, str], dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
        for label, record in self.records.items():
            for name, entry in record.results.items():
                size = Sample.behind(entry["metrics"], "").size
                if entry["status"] == "done" and size and "trial" not in entry:
                    seen[declared_name(name), "count"][label].add((size, scored_on(entry)))
                    if fingerprint := entry.get("scored_videos"):
                        seen[declared_name(name), "content"][label].add(fingerprint)
        differing = (
            n for (n, _), runs in seen.items() if len({*map(frozenset, runs.values())}) > 1
        )
        nodes = list(dict.fromkeys(differing))
        named = ", ".join(nodes[:NAMED]) + " and more" * (len(nodes) > NAMED)
        return [f"The runs were not scored on the same videos and labels in {named}."] * bool(nodes)

    def _losses(self) -> list[Chart]:
        """Of each node that trained; in a sweep, of its first point."""
        folders: dict[str, dict[str, Location]] = defaultdict(dict)
        for label, record in self.records.items():
            for name, entry in record.results.items():
                if entry["status"] == "done" and "loss" in entry["metrics"]:
                    folders[declared_name(name)].setdefault(label, record.output / entry["folder"])
        charts, labels = [], list(self.records)
        for node, runs in list(folders.items())[:NODES_IN_FULL]:
            rows = [
                {"step": row["step"], f"loss/{labels.index(label)}": row["loss"]}
                for label, folder in runs.items()
                for row in logged_rows(folder)
                if "loss" in row
            ]
            drawn = charts_of(sorted(rows, key=lambda row: row["step"]))
            charts += [replace(chart, title=node) for chart in drawn]
        return charts


def _merge(rows: list[Row], node: str, values: list[str]) -> None:
    """A run that lacks the node disagrees with no row."""
    for nodes, others in rows:
        pairs = list(zip(values, others, strict=True))
        if all(ours == theirs for ours, theirs in pairs if ours and theirs):
            nodes.append(node)
            others[:] = (ours or theirs for ours, theirs in pairs)
            return
    rows.append(([node], values))


def _labels(records: Sequence[Record]) -> list[str]:
    """As much of each output's path as tells it from the others, and where needed its run."""
    paths = [PurePosixPath(record.output.path).parts for record in records]
    depths = range(1, max(map(len, paths)) + 1)
    depth = next(n for n in depths if len({path[-n:] for path in paths}) == len(set(paths)))
    ids = {output: run_ids(output) for output in {record.output for record in records}}
    labels = []
    for record, path in zip(records, paths, strict=True):
        output = str(PurePosixPath(*path[-depth:])) * (len(ids) > 1)
        run = f" run {ids[record.output].index(record.run['id']) + 1}" * (paths.count(path) > 1)
        labels.append((output + run).strip())
    if len(set(labels)) < len(labels):
        raise UserError("A run is named twice; choose different ones, as `csj runs` lists them.")
    return labels
