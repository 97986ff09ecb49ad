"""Says what can be freed in an output, and deletes it only with --delete. Encoders, results and
whatever a live run is using are never touched."""

import argparse
import json
from collections import defaultdict
from typing import TYPE_CHECKING

from csj_ray.cli.columns import in_units, print_columns, printable
from csj_ray.cli.options import add_runs_and_nodes
from csj_ray.errors import UserError

if TYPE_CHECKING:
    from csj_ray.nodes.cleaning import Spare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_runs_and_nodes(parser, "all")
    parser.add_argument("--delete", action="store_true", help="delete what is listed")
    parser.add_argument(
        "--caches", action="store_true", help="the caches too, which other outputs may share"
    )
    parser.add_argument("--json", action="store_true", help="print every path, as JSON")


def run(args: argparse.Namespace) -> int:
    from csj_ray.nodes.cleaning import Survey
    from csj_ray.records.finding import chosen_runs

    output, ids = chosen_runs(args.output, args.run)
    if args.caches and (ids or args.node):
        raise UserError("A cache belongs to no one run or node; give --caches without them.")
    survey = Survey(output, ids, args.node)
    outcomes = []
    for spare in survey.spare:
        if spare.cache and not args.caches:
            outcomes.append((spare, "kept without --caches"))
        elif args.delete:
            outcomes.append((spare, "deleted" if spare.delete() else "kept, since it is running"))
        else:
            outcomes.append((spare, "can be deleted"))
    if args.json:
        rows = [
            {"what": s.what, "outcome": end, "bytes": s.bytes, "paths": list(map(str, s.places))}
            for s, end in outcomes
        ]
        print(json.dumps({"found": rows, "in_use": list(map(str, survey.busy))}, indent=1))
        return 0
    _print(outcomes)
    for place in survey.busy:
        print(printable(f"Kept, since a run is using it: {place}"))
    freed = sum(spare.bytes for spare, end in outcomes if end.endswith("deleted"))
    if not any(end.endswith("deleted") for _, end in outcomes):
        print(f"There is nothing {'else ' * bool(outcomes or survey.busy)}to free.")
    elif args.delete:
        print(f"Freed {in_units(freed)}.")
    else:
        print(f"Nothing was deleted; add --delete to free {in_units(freed)}.")
    return 0


def _print(outcomes: list[tuple[Spare, str]]) -> None:
    groups: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for spare, outcome in outcomes:
        groups[spare.what, outcome, str(spare.folder.parent)].append(spare.bytes)
    print_columns(
        [
            (what, in_units(sum(sizes)).rjust(8), outcome, f"{len(sizes):,} in {where}")
            for (what, outcome, where), sizes in groups.items()
        ]
    )
