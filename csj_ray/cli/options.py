"""What the commands that take an encoder or an output share."""

import argparse
import sys
from typing import TYPE_CHECKING

from csj_ray.arguments import NODE
from csj_ray.errors import UserError

if TYPE_CHECKING:
    import torch

    from csj_ray.datasets import Problem, VideoTable


def add_source(parser: argparse.ArgumentParser, usual: str = "encoder, or pretrain") -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a run's output, a node's folder, an encoder, a checkpoint, a DPC or MemDPC file, "
        "or a published model (hf:OWNER/MODEL, or its folder)",
    )
    parser.add_argument("--node", metavar="NAME", help=f"of a run's output (default: {usual})")
    parser.add_argument("--run", **NODE["run"])


def add_runs_and_nodes(
    parser: argparse.ArgumentParser, usual: str, outputs: str | None = None
) -> None:
    """For the commands that read the records of an output."""
    parser.add_argument("output", metavar="OUTPUT", nargs=outputs, help="the `output` of `csj run`")
    for option, metavar, what in (
        ("--run", "RUN", f"its number in `csj runs`, or its id (default: {usual})"),
        ("--node", "NAME", "only this node, with all points of its sweep"),
    ):
        parser.add_argument(
            option, metavar=metavar, action="append", default=[], help=f"{what}; may be repeated"
        )


def add_device(parser: argparse.ArgumentParser, precision: bool = False) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU, if there is one)")
    if precision:
        parser.add_argument(
            "--precision",
            choices=["fp32", "bf16"],
            default="fp32",
            help="bf16 is quicker where the hardware has it, and less exact (default: fp32)",
        )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="replace a file that this command did not write"
    )


def open_device(name: str | None) -> torch.device:
    import torch

    from csj_ray.allocator import use_huge_pages
    from csj_ray.training.device import prepare

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cuda", *gpus, "cpu"] if gpus else ["cpu"]
    if name is not None and name not in known:
        raise UserError(f"There is no device '{name}' here; choose from {', '.join(known)}.")
    device = torch.device(name or known[0])
    prepare(device, torch.get_num_threads())
    if device.type == "cpu":
        use_huge_pages()
    return device


def usable_videos(folder: str) -> VideoTable:
    """The videos below a folder. The broken ones are named on standard error."""
    from csj_ray.datasets import find_videos
    from csj_ray.parallel import map_on_cores
    from csj_ray.storage import Location, user_cache

    videos = find_videos(Location.of(folder), user_cache(), map_on_cores)
    for problem in videos.left_out:
        mention(problem)
    return videos


def mention(problem: Problem) -> None:
    from tqdm import tqdm

    tqdm.write(f"Left out: {problem.path} ({problem.reason})", sys.stderr)
