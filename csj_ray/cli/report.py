"""Writes the report of a run, finished or not: a page, and tables as Markdown, CSV and LaTeX."""

import argparse

from csj_ray.cli.options import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="OUTPUT", help="the `output` of `csj run`")
    parser.add_argument("--run", metavar="ID", help="a name in OUTPUT/runs (default: the latest)")
    parser.add_argument("-o", "--out", metavar="DIR", help="default: OUTPUT/report")
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    from csj_ray.errors import UserError, suggestion
    from csj_ray.reporting.records import read_record, run_ids
    from csj_ray.reporting.report import write_report
    from csj_ray.storage import Location

    output = Location.of(args.output)
    if args.run is not None and args.run not in (ids := run_ids(output)):
        raise UserError(f"{output} holds no run '{args.run}'; {suggestion(args.run, ids)}")
    folder = Location.of(args.out or output / "report")
    print(f"Report: {write_report(read_record(output, args.run), folder, args.force)}")
    return 0
