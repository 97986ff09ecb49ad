"""Runs a recipe. Whatever the output already holds is reused, and a stopped run goes on."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from csj_ray.cli.columns import print_columns, print_table, printable
from csj_ray.cli.options import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", metavar="RECIPE", help="a name from `csj recipes`, or a YAML file"
    )
    parser.add_argument(
        "overrides", metavar="key=value", nargs="*", default=[], help="a,b,c sweeps"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the graph, and run nothing")
    add_force(parser)
    parser.add_argument(
        "--json", action="store_true", help="print the graph or the results as JSON"
    )


def run(args: argparse.Namespace) -> int:
    from csj_ray.config.recipe import load_recipe
    from csj_ray.graph.building import build_graph
    from csj_ray.runtime.session import Session

    recipe = load_recipe(args.recipe, args.overrides)
    session = Session(recipe.run.runtime, recipe.run.wait_for_machines)
    nodes = build_graph(recipe)

    from csj_ray.runtime.dry_run import preview
    from csj_ray.runtime.runner import check_output, run_recipe

    if not args.force:
        check_output(recipe.output)
    if args.dry_run:
        with redirect_stdout(sys.stderr):
            rows, accounts = preview(recipe, nodes, session.runtime)
        print(json.dumps(rows, indent=1)) if args.json else _print_graph(rows, accounts)
        return 0
    with redirect_stdout(sys.stderr):
        record = run_recipe(recipe, nodes, session)
    print(json.dumps(record.results, indent=1)) if args.json else _print_results(record.results)
    failed = {name: entry for name, entry in record.results.items() if entry["status"] == "failed"}
    for name, entry in failed.items():
        log = f" (log: {entry['log']})" if "log" in entry else ""
        what = f"the search went on without {name}" if "trial" in entry else f"{name} failed"
        print(f"csj: {what}: {entry['error']}{log}", file=sys.stderr)
    if record.run["interrupted"]:
        print("csj: stopped; the same command goes on from here.", file=sys.stderr)
        return 130
    if not args.json:
        print(f"Results: {record.output / 'results.json'}")
        for entry in record.results.values():
            if entry["kind"] == "report" and entry["status"] == "done":
                print(f"Report: {record.output / entry['folder'] / entry['metrics']['page']}")
    return int(any("trial" not in entry for entry in failed.values()))


def _print_graph(rows: list[dict[str, Any]], accounts: list[dict[str, Any]]) -> None:
    from csj_ray.datasets.account import as_paragraph

    for account in accounts:
        print(as_paragraph(account))
    table = [("node", "kind", "reused", "steps", "workers", "parents")]
    for row in rows:
        parents = row["parents"]
        table.append(
            (
                row["name"],
                row["kind"],
                {True: "yes", False: "no", None: "?"}[row["reused"]],
                f"{row['steps']:,}" if row["steps"] else "",
                f"{row['workers']} x {row['device']}" if row["workers"] else "",
                ", ".join(parents) if len(parents) < 5 else f"{len(parents)} nodes",
            )
        )
    print_columns(table)


def _print_results(results: dict[str, dict[str, Any]]) -> None:
    from csj_ray.reporting.footing import headlines, one_line, scored_on
    from csj_ray.reporting.verdicts import verdict_tables

    table = []
    for name, entry in results.items():
        scores = one_line(entry["metrics"], headlines(entry["metrics"])[:3], scored_on(entry))
        settings = [
            f"{key}={value}" for key, value in entry.get("winner", entry.get("trial", {})).items()
        ]
        reason = [entry["error"]] if entry["status"] == "skipped" else []
        status = "reused" if entry["reused"] and entry["status"] == "done" else entry["status"]
        table.append((name, status, ", ".join(scores + settings + reason)))
    print_columns(table)
    for candidates in verdict_tables(results).values():
        print()
        print_table(candidates)
        print(f"\n{printable(candidates.verdict)}\n")
