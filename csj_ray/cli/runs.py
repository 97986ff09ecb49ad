"""Lists the runs in an output, oldest first, and their nodes: each with its size, its scores, and
the settings in which it differs from other nodes of its name."""

import argparse
import json
import re
import shlex
import sys
from datetime import datetime, timedelta
from typing import Any

from csj_ray.cli.columns import in_units, print_columns, printable
from csj_ray.cli.options import add_runs_and_nodes

SETTINGS_SHOWN = 8  # for a node; --json has all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_runs_and_nodes(parser, "all")
    parser.add_argument("--json", action="store_true", help="print a list of runs, with all scores")


def run(args: argparse.Namespace) -> int:
    from csj_ray.records.finding import chosen_runs
    from csj_ray.reporting.listing import list_runs

    output, ids = chosen_runs(args.output, args.run)
    found = list_runs(output, ids, args.node)
    if args.json:
        print(json.dumps(found["runs"], indent=1))
    else:
        for each in found["runs"]:
            print(printable(_heading(each)))
            print_columns([_row(name, node) for name, node in each["nodes"].items()])
            print()
        print(f"All nodes take {in_units(found['bytes'])}; `csj clean` says what can be freed.")
    for complaint in found["damaged"]:
        print(f"csj: {complaint}", file=sys.stderr)
    return int(bool(found["damaged"]))


def _heading(run: dict[str, Any]) -> str:
    started = datetime.fromtimestamp(run["started"]).astimezone()
    took = timedelta(seconds=round(run["updated"] - run["started"]))
    words = (word for word in run["overrides"] if not word.startswith("output="))
    command = shlex.join([run["recipe"], *words])
    return f"Run {run['number']}, {started:%Y-%m-%d %H:%M}, {run['state']} ({took}): {command}"


def _row(name: str, node: dict[str, Any]) -> tuple[str, ...]:
    from csj_ray.reporting.footing import headlines, one_line

    metrics = node.get("metrics", {})
    scores = ", ".join(one_line(metrics, headlines(metrics)[:1], node.get("scored_on")))
    in_name = re.split(r"[\[,\]]", name)  # a swept setting
    differs = [word for k, v in node["differs"].items() if (word := f"{k}={v}") not in in_name]
    if len(differs) > SETTINGS_SHOWN:
        differs[SETTINGS_SHOWN:] = [f"and {len(differs) - SETTINGS_SHOWN} more"]
    status = "reused" if node.get("reused") and node["status"] == "done" else node["status"]
    key = (node["folder"] or "").rpartition("-")[2][:8]
    return f"  {name}", status, key, in_units(node["bytes"]).rjust(8), scores, " ".join(differs)
