"""How `embed`, `search` and `predict` are told of videos, and of times in them."""

import argparse
from collections.abc import Callable

from csj_ray.cli.scan import overridden
from csj_ray.config.data import DataConfig
from csj_ray.errors import UserError

MOST_SECONDS = 48 * 3600  # no video is longer
SETTINGS = (
    *(f"data.columns.{name}" for name in ("path", "start", "end", "unit")),
    "data.max_overrun",
    "data.folder_fps",
)


def add_videos(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "videos",
        metavar="VIDEOS",
        nargs="+",
        help="files, folders, and lists of files; a table with times names spans",
    )
    parser.add_argument(
        "--root", metavar="FOLDER", help="where a list's videos are (default: the list's folder)"
    )
    parser.add_argument(
        "--set",
        metavar="data.KEY=VALUE",
        action="append",
        default=[],
        help=f"as for `csj run`, one of {', '.join(SETTINGS)}",
    )


def list_settings(args: argparse.Namespace) -> DataConfig:
    for word in args.set:
        if word.partition("=")[0] not in SETTINGS:
            raise UserError(f"--set takes only {', '.join(SETTINGS)}, and not '{word}'.")
    return overridden(DataConfig(args.root), args.set) if args.set else DataConfig(args.root)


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
