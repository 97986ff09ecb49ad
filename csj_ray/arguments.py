"""What features need to add to the command line."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

MOST_ROWS = 100  # inputs or queries in one figure
SOURCE_AND_VIDEOS = "SOURCE VIDEO...", range(2, MOST_ROWS + 1)
_RUN = "its number in `csj runs`, or its id (default: the latest that has what is needed)"
NODE: dict[str, dict[str, Any]] = {
    "node": {"metavar": "NAME", "help": "when SOURCE is a run's output"},
    "run": {"metavar": "RUN", "help": _RUN},
}
_ROW = "adds a row: another source, or a node of the same run"
BESIDE = {"beside": {"metavar": "SOURCE", "action": "append", "help": _ROW}}


def up_to(most: int, least: int = 1) -> Callable[[str], int]:
    """A whole number in a range."""

    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most:,}")
        return int(text)

    return number


class Figure(NamedTuple):
    """Of `csj show`."""

    draw: str  # "module:function", from the arguments to an image
    inputs: str  # as the usage line shows them
    counts: range  # of inputs
    options: dict[str, dict[str, Any]]  # by name, with argparse's arguments
