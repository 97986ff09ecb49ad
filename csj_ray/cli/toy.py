"""Writes the toy set: short generated videos in six classes of motion, in UCF101's layout."""

import argparse

from csj_ray.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a new or empty folder")


def run(args: argparse.Namespace) -> int:
    from csj_ray.datasets import write_toy_set
    from csj_ray.storage import Location

    folder = Location.of(args.folder)
    # Its lists have the names of the real UCF101's, which must not be replaced.
    if folder.exists() and (not folder.is_dir() or folder.children()):
        raise UserError(f"{folder} is not an empty folder; name a new one.")
    write_toy_set(folder)
    print(f"Wrote the toy set to {folder}.")
    return 0
