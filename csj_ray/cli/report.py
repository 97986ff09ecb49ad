"""Writes the report of a run, finished or not: a page, and tables as Markdown, CSV and LaTeX."""

import argparse

from csj_ray.cli.options import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="OUTPUT", help="the `output` of `csj run`")
    parser.add_argument("--run", metavar="ID", help="a name in OUTPUT/runs (default: the latest)")
    parser.add_argument("-o", "--out", metavar="DIR", help="default: OUTPUT/report")
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    from csj_ray.records.finding import find_run
    from csj_ray.reporting.report import write_report
    from csj_ray.storage import Location

    record = find_run(args.output, args.run)
    folder = Location.of(args.out or record.output / "report")
    print(f"Report: {write_report(record, folder, args.force)}")
    return 0
