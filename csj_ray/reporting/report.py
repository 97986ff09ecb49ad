"""Writes a run's report: one page that needs no other file, and each table in three formats."""

import json
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from csj_ray.records import Record
from csj_ray.records.finding import matching, with_nodes
from csj_ray.reporting.caveats import accounts, incomparable, incomplete, left_out_videos
from csj_ray.reporting.folder import LEFT_OUT, PAGE, replace_report
from csj_ray.reporting.formats import csv_text, table_files
from csj_ray.reporting.page import charts
from csj_ray.reporting.page.details import DEFAULTS, read_details
from csj_ray.reporting.page.diagram import lay_out
from csj_ray.reporting.page.plots import plot_of
from csj_ray.reporting.scores import Scores, Table
from csj_ray.reporting.verdicts import verdict_tables
from csj_ray.storage import Location

LEFT_OUT_LISTED = 1000  # on the page; left_out.csv has all


def write_report(
    record: Record, folder: Location, force: bool = False, nodes: Collection[str] = ()
) -> Location:
    """Returns the page. With `nodes`, as `--node` takes them, the recipe's tables are left out."""
    shown = set(matching(record.run["nodes"], nodes, f"The run {record.run['id']}"))
    whole = without_reports(record)
    record, scores = with_nodes(whole, shown), Scores(whole, shown)
    verdicts = {
        f"tables/{quote(name, safe='')}.candidates": table
        for name, table in verdict_tables(record.results).items()
    }
    tables = verdicts | {  # by the paths of their files, less the endings
        f"tables/{quote(name, safe='')}": scores.recipe_table(spec)
        for name, spec in record.run["tables"].items()
        if not nodes
    }
    if by_labels := scores.labels_table():
        tables["labels"] = by_labels
    if scores.averaged:
        tables["means"] = scores.means_table()
    tables["nodes"] = scores.nodes_table()

    warnings = [warning for warning in (incomparable(record), incomplete(record)) if warning]
    source = f"From the run {record.run['id']} of the recipe {record.run['recipe']}."
    texts = table_files(tables, warnings, source)
    texts["nodes.md"] = "\n".join(texts[f"{path}.md"] for path in [*verdicts, "nodes"])
    plots = {
        path: templates({}).get_template("plot.svg").render(table=table, drawn=drawn)
        for path, table in tables.items()
        if (drawn := plot_of(table))
    }
    texts |= {f"{path}.svg": svg for path, svg in plots.items()}
    left_out = list(left_out_videos(record).items())
    texts[LEFT_OUT] = csv_text([("video", "reason"), *left_out])
    texts[PAGE] = _page(record, tables, plots, warnings, left_out)
    replace_report(folder, texts, force)
    return folder / PAGE


def without_reports(record: Record) -> Record:
    """A report has nothing to say of itself, and is unfinished while it is written."""
    return with_nodes(record, {n for n, e in record.run["nodes"].items() if e["kind"] != "report"})


def templates(anchors: dict[str, str]) -> Environment:
    """`anchors` are those of the nodes that the page has a section for."""
    environment = Environment(
        loader=PackageLoader("csj_ray.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"anchors": anchors, "plot": (charts.WIDTH, charts.HEIGHT)}
    return environment


def _page(
    record: Record,
    tables: dict[str, Table],
    plots: dict[str, str],
    warnings: list[str],
    left_out: list[tuple[str, str]],
) -> str:
    run = record.run
    nodes = {name: record.results.get(name, node) for name, node in run["nodes"].items()}
    anchors = {name: f"node-{index}" for index, name in enumerate(nodes)}
    return (
        templates(anchors)
        .get_template("page.html")
        .render(
            run=run,
            output=record.output,
            started=f"{datetime.fromtimestamp(run['started'], UTC):%Y-%m-%d %H:%M} UTC",
            warnings=warnings,
            accounts=accounts(record),
            tables=tables,
            plots=plots,
            nodes=nodes,
            statuses=Counter(node["status"] for node in nodes.values()),
            boxes=lay_out(nodes),
            details=read_details(record),
            left_out=left_out[:LEFT_OUT_LISTED],
            left_out_count=len(left_out),
            defaults={key: json.dumps(value) for key, value in DEFAULTS.items()},
        )
    )
