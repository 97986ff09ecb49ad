"""How `embed`, `search` and `predict` are told of videos, and of times in them."""

import argparse
from collections.abc import Callable

MOST_SECONDS = 48 * 3600  # no video is longer


def add_videos(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "videos",
        metavar="VIDEOS",
        nargs="+",
        help="files, folders, and lists of files; a table with times names spans",
    )


def seconds(least: float) -> Callable[[str], float]:
    """Seconds, MM:SS or HH:MM:SS, with any decimals."""

    def time(text: str) -> float:
        parts = text.split(":", 2)[::-1]
        total = sum(float(part) * 60.0**place for place, part in enumerate(parts))
        if "-" in text or not least <= total <= MOST_SECONDS:
            raise argparse.ArgumentTypeError(f"{text} is not from {least:g} seconds to 48 hours")
        return total

    return time


def clock(time: float) -> str:
    """H:MM:SS.ss, which players and `--at` take."""
    minutes, hundredths = divmod(round(time * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"
