"""The entry point of `csj`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from csj_ray.errors import UserError
from csj_ray.features import declared

COMMANDS = {
    "run": "run a recipe",
    "doctor": "check that this machine or cluster is ready, and time it",
    "recipes": "list the recipes",
    "status": "show how a run is going",
    "report": "write the report of a run",
    "toy": "write a small generated dataset to try things on",
    "scan": "check a dataset and index its videos",
    "cache": "decode a dataset once, at training size",
    "show": "draw a figure",
    "export": "write an encoder to take away",
    "embed": "write the features of a folder of videos",
    "search": "find the videos nearest to one",
    "predict": "label or segment a video",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="csj", description="Learn video representations without labels, and evaluate them."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    known = {name: (summary, f"csj_ray.cli.{name}") for name, summary in COMMANDS.items()}
    known |= declared("COMMANDS")
    for name, (summary, _) in known.items():
        commands.add_parser(name, help=summary, add_help=False)
    name = parser.parse_args(words[:1]).command

    # Only the chosen command is imported: torch and Ray take seconds.
    command = import_module(known[name][1])
    parser = argparse.ArgumentParser(prog=f"csj {name}", description=command.__doc__)
    command.add_arguments(parser)
    try:
        return int(command.run(parser.parse_intermixed_args(words[1:])))
    except (UserError, OSError) as error:
        print(f"csj: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
