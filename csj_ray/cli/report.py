"""Writes the report of a run, finished or not: a page, and tables as Markdown, CSV and LaTeX.
Given several outputs or runs, it compares them side by side."""

import argparse
from typing import TYPE_CHECKING

from csj_ray.cli.columns import print_table, printable
from csj_ray.cli.options import add_force, add_runs_and_nodes
from csj_ray.errors import UserError

if TYPE_CHECKING:
    from csj_ray.records import Record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_runs_and_nodes(parser, "the latest", outputs="+")
    parser.add_argument(
        "-o",
        "--out",
        metavar="DIR",
        help="default: OUTPUT/report, or for several runs the first OUTPUT/comparison",
    )
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    from csj_ray.reporting.comparison import Comparison
    from csj_ray.reporting.report import write_report
    from csj_ray.storage import Location

    first, *others = records = _records(args.output, args.run)
    folder = Location.of(args.out or first.output / ("comparison" if others else "report"))
    if others:
        comparison = Comparison(records, args.node)
        page = comparison.write(folder, args.force)
        for table in (table for table in comparison.tables.values() if table.rows):
            print_table(table)
            print()
        for warning in comparison.warnings:
            print(printable(warning))
    else:
        page = write_report(first, folder, args.force, args.node)
    print(f"Report: {page}")
    return 0


def _records(outputs: list[str], runs: list[str]) -> list[Record]:
    from csj_ray.records.finding import find_run

    if len(outputs) > 1 and len(runs) not in (0, len(outputs)):
        raise UserError(
            f"There are {len(outputs)} outputs and {len(runs)} --run; give one for each output, "
            "or name a run as OUTPUT/runs/NUMBER."
        )
    if not runs:
        return [find_run(output) for output in outputs]
    return list(map(find_run, outputs * (len(runs) // len(outputs)), runs, strict=True))
