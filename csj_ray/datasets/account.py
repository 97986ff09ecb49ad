"""The one account of a dataset, which `csj scan`, `csj run`, the results and the report show."""

from collections.abc import Sequence
from typing import Any

OFFICIAL, USER, HELD_OUT = "official", "user", "held out"  # where a scored split came from
NAMED = 5  # files in a sentence

Account = dict[str, Any]


def in_words(account: Account) -> list[str]:
    """A heading, and then one line for each fact."""
    lines = [f"{account['root']}: {account['layout']}, {account['classes']:,} classes"]
    if account["lists"]:
        lines.append(f"lists: {_some(account['lists'])}")
    lines += account["notes"]
    for split, usable in account["splits"].items():
        lines.append(f"{split}: {usable:,} usable of {account['listed'][split]:,} listed")
    if account["unlisted"]:
        lines.append(f"in no list, so for pretraining only: {account['unlisted']:,}")
    lines.append(f"scored: {_scored(account)}")
    if copies := account["copies"]:
        lines.append(f"copies of another video, each kept on its side: {copies:,}")
    if repeated := account["also_in_train"]:
        lines.append(f"scored, with a duplicate in train (official splits are kept): {repeated:,}")
    lines += [f"passed over, {why}: {count:,}" for why, count in account["passed_over"].items()]
    if count := account["unread_files"]:
        lines.append(f"files not read as lists: {_some(account['unread_examples'], count)}")
    # A file's name must not be able to steer the terminal.
    return [line if line.isprintable() else repr(line)[1:-1] for line in lines]


def as_paragraph(account: Account) -> str:
    return "\n  ".join(in_words(account))


def _scored(account: Account) -> str:
    split = account["scored_split"]
    return {
        None: "nothing, so no video is held out",
        OFFICIAL: f"{split}, the official split",
        USER: f"{split}, as your lists or folders give it",
        HELD_OUT: f"{split}, held out by us: about {account['held_out']:.0%} of the sources "
        "(data.test_share), so no official split",
    }[account["origin"]]


def _some(names: Sequence[str], count: int | None = None) -> str:
    more = (count or len(names)) - NAMED
    return ", ".join(names[:NAMED]) + (f" and {more:,} more" if more > 0 else "")
