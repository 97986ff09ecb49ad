"""The entry point of `csj`."""

import argparse
import os
import select
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from csj_ray.errors import UserError
from csj_ray.features import declared
from csj_ray.runtime.leaving import run_as_program

COMMANDS = {
    "run": "run a recipe",
    "doctor": "check that this machine or cluster is ready, and time it",
    "recipes": "list the recipes",
    "status": "show how a run is going",
    "runs": "list the runs in an output, with their scores and sizes",
    "report": "write a run's report, or compare runs",
    "clean": "free the space that no run needs",
    "toy": "write a small generated dataset to try things on",
    "scan": "check a dataset and index its videos",
    "cache": "decode a dataset once, at training size",
    "show": "draw a figure",
    "info": "say what an encoder is, and where it came from",
    "export": "write an encoder to take away",
    "embed": "write the features of videos, or of windows in them",
    "search": "find the videos or moments nearest to a query",
    "predict": "label or segment videos",
}


def program() -> int:
    """`main`, for a process that does nothing else."""
    return run_as_program(main)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()  # here, where a closed pipe can still be caught
    except (UserError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _drop_closed_pipes():
            return 128 + signal.SIGPIPE
        print(f"csj: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _drop_closed_pipes() -> bool:
    """Whether the reader of our output has left, as `head` does. Other pipes can break too."""
    streams = select.poll()
    for stream in (1, 2):
        streams.register(stream, select.POLLOUT)
    closed = [fd for fd, events in streams.poll(0) if events & (select.POLLERR | select.POLLHUP)]
    for stream in closed:  # or Python's last flush would complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    return bool(closed)


def _run(words: list[str]) -> int:
    if words[:1] == ["--version"]:
        from csj_ray.nodes.versions import version_of  # slower to import than all the rest

        print(f"csj-ray {version_of('csj-ray')}")
        return 0
    parser = argparse.ArgumentParser(
        prog="csj", description="Learn video representations without labels, and evaluate them."
    )
    parser.add_argument("--version", action="store_true", help="print the version, and exit")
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
    return int(command.run(parser.parse_intermixed_args(words[1:])))
