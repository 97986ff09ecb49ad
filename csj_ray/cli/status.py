"""Shows how the live runs in an output are going, or else how the latest ended."""

import argparse
import json
import time
from datetime import timedelta
from typing import Any

from csj_ray.cli.columns import print_columns
from csj_ray.cli.options import add_runs_and_nodes

MOST_LISTED = 40  # in a larger run, only the running and the failed nodes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_runs_and_nodes(parser, "the live ones, or the latest")
    parser.add_argument("--json", action="store_true", help="print a list of runs, with all nodes")


def run(args: argparse.Namespace) -> int:
    from csj_ray.records.finding import chosen_runs
    from csj_ray.reporting.status import read_status

    runs = read_status(*chosen_runs(args.output, args.run), args.node)
    if args.json:
        print(json.dumps(runs, indent=1))
        return 0
    for status in runs:
        print(f"{status['recipe']} ({status['id']}): {_summary(status)}")
        print("Nodes: " + ", ".join(f"{n:,} {name}" for name, n in status["counts"].items()))
        nodes = status["nodes"]
        print_columns(
            [
                (f"  {name}", "reused" if node.get("reused") else node["status"], _detail(node))
                for name, node in nodes.items()
                if len(nodes) <= MOST_LISTED or node["status"] in ("running", "stopped", "failed")
            ]
        )
    return 0


def _summary(status: dict[str, Any]) -> str:
    took = timedelta(seconds=round(status["updated"] - status["started"]))
    silent = timedelta(seconds=round(max(time.time() - status["updated"], 0)))
    again = "the same command goes on from its checkpoints"
    return {
        "running": f"running for {took}, last heard from {silent} ago",
        "died": f"its driver died after {took}, and has been silent for {silent}; {again}",
        "stopped": f"stopped after {took}; {again}",
        "failed": f"failed after {took}",
        "finished": f"finished in {took}",
    }[status["state"]]


def _detail(node: dict[str, Any]) -> str:
    from csj_ray.reporting.footing import headlines, one_line

    if "error" in node:
        return str(node["error"]) + (f" (log: {node['log']})" if "log" in node else "")
    if "progress" not in node:
        metrics = node.get("metrics", {})
        scores = ", ".join(one_line(metrics, headlines(metrics), node.get("scored_on")))
        return "; ".join(filter(None, [scores, str(metrics.get("verdict", ""))]))
    progress = node["progress"]
    parts = [
        "{phase} {done:,}/{total:,}".format(**progress)
        if progress.get("total", 0) > 1
        else "starting",
        progress.get("detail"),
        progress.get("checkpoint") and f"checkpoint at step {progress['checkpoint']:,}",
        *progress.get("notes", [])[-1:],
    ]
    return "; ".join(filter(None, parts))
