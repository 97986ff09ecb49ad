"""Draws one of the paper's figures, as a PNG file."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from csj_ray.cli.options import add_force, up_to
from csj_ray.cli.outputs import PNG, output_file
from csj_ray.config.csj import CsjConfig
from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

    from csj_ray.methods.csj.task import CsjTask
    from csj_ray.storage import Location

MOST_ROWS = 100  # inputs or queries in one figure
TIMELINE_STEPS = 2000  # at which a prediction is sampled: more than a bar has pixels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "figures:\n" + "\n".join(f"  {_usage(name)}" for name in FIGURES)
    parser.add_argument("figure", choices=FIGURES)
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="as the figure needs, below")
    parser.add_argument("-o", "--output", metavar="FILE.png", required=True)
    parser.add_argument("--node", metavar="NAME", help="when SOURCE is a run's output")
    parser.add_argument(
        "--beside",
        metavar="SOURCE",
        action="append",
        help="adds a row: another source, or a node of the same run",
    )
    parser.add_argument("--video", help="for the segmenters of --beside to segment")
    parser.add_argument("--seed", metavar="N", type=up_to(2**32, least=0), help="of the puzzle")
    parser.add_argument("--degree", type=int, choices=[3, 4, 5], help="runs on an axis")
    parser.add_argument("--queries", metavar="N", type=up_to(MOST_ROWS), help="(default: 8)")
    parser.add_argument("--root", metavar="FOLDER", help="the dataset, if it has moved")
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    from csj_ray.reporting.figures.sheet import write_png
    from csj_ray.storage import Location

    figure = FIGURES[args.figure]
    options = {option for other in FIGURES.values() for option in other.options}
    given = {option for option in options if getattr(args, option) is not None}
    if len(args.inputs) > MOST_ROWS:
        raise UserError(f"{len(args.inputs)} inputs are too many; give at most {MOST_ROWS}.")
    if len(args.inputs) not in figure.counts or given - set(figure.options):
        raise UserError(f"This figure is drawn by `csj show {_usage(args.figure)} -o FILE.png`.")
    if not args.output.lower().endswith(".png"):
        raise UserError(f"The figure is a PNG file; give -o a .png name, not '{args.output}'.")
    inputs = map(Location.of, [*args.inputs, *(args.beside or []), *filter(None, [args.video])])
    output = output_file(
        args.output, PNG, args.force, *(place for place in inputs if not place.is_dir())
    )
    write_png(figure.draw(args), output)
    print(f"Wrote {output}.")
    return 0


def _puzzle(args: argparse.Namespace) -> Image:
    from csj_ray.evaluation.inputs import open_video
    from csj_ray.reporting.figures.puzzle import Jigsaw, draw_puzzle

    video, clip = open_video(args.inputs[0]), ClipConfig()
    config = CsjConfig(degree=args.degree) if args.degree else CsjConfig()
    return draw_puzzle(Jigsaw.of(video, clip, config, args.seed or 0), video.file.name, clip.frames)


def _attention(args: argparse.Namespace) -> Image:
    from csj_ray.evaluation.encoder import load_encoder
    from csj_ray.evaluation.inputs import open_video
    from csj_ray.evaluation.sources import find_file
    from csj_ray.reporting.figures.attention import draw_attention
    from csj_ray.storage import Location

    source, *videos = args.inputs
    files = {args.node or source: find_file(source, args.node, "finetune")}
    for other in args.beside or []:
        is_node = Location.of(source).is_dir() and not Location.of(other).exists()
        files[other] = find_file(source, other) if is_node else find_file(other, usual="finetune")
    encoders = {title: load_encoder(file) for title, file in files.items()}
    return draw_attention(encoders, [open_video(video) for video in videos])


def _lccd(args: argparse.Namespace) -> Image:
    from csj_ray.evaluation.inputs import open_video
    from csj_ray.evaluation.sources import find_file
    from csj_ray.reporting.figures.lccd import draw_lccd
    from csj_ray.reporting.figures.puzzle import Jigsaw
    from csj_ray.storage import Location

    source, *videos = args.inputs
    task, clip = _stored_task(find_file(source, args.node))
    files = _titled([Location.of(video) for video in videos])
    jigsaws = {
        title: Jigsaw.of(open_video(file), clip, task.config, seed)
        for seed, (title, file) in enumerate(files.items(), args.seed or 0)
    }
    return draw_lccd(task, jigsaws)


def _stored_task(file: Location) -> tuple[CsjTask, ClipConfig]:
    """With its heads: from a pretrain node's checkpoint, or the newest beside its encoder."""
    from pydantic import TypeAdapter

    from csj_ray.methods.csj.trained import last_checkpoint, trained_task
    from csj_ray.models.weights import Weights
    from csj_ray.orchestration.store import read_result

    is_checkpoint = file.parent.name == "checkpoints"
    node = file.parent.parent if is_checkpoint else file.parent
    if not (result := read_result(node)) or result["kind"] != "pretrain":
        raise UserError(
            f"{file} is not in a finished pretrain node with its checkpoints, which hold LCCD's "
            "head; name such a node or its run's output."
        )
    config = TypeAdapter(CsjConfig).validate_python(result["config"]["csj"])
    if "lccd" not in config.tasks:
        raise UserError(f"{node} learnt {', '.join(config.tasks)}; choose a node that had lccd.")
    checkpoint = file if is_checkpoint else last_checkpoint(node)
    return trained_task(checkpoint, config), Weights.read(checkpoint).clip


def _timeline(args: argparse.Namespace) -> Image:
    from csj_ray.datasets.frame_labels import read_frame_labels
    from csj_ray.reporting.timelines import draw_timelines
    from csj_ray.storage import Location

    if bool(args.beside) != bool(args.video):
        raise UserError("A predicted row needs both --beside SOURCE and --video VIDEO.")
    files = _titled([Location.of(name) for name in args.inputs])
    labels = {title: read_frame_labels(file) for title, file in files.items()}
    # Every bar is stretched to one width, so its title says how long it really is.
    rows = {f"{title} ({len(frames):,} frames)": frames for title, frames in labels.items()}
    if args.beside:
        rows |= _predicted_rows(args.beside, args.video)
    return draw_timelines(rows)


def _predicted_rows(sources: Sequence[str], video: str) -> dict[str, list[str]]:
    import numpy as np
    import torch

    from csj_ray.evaluation.inputs import open_video
    from csj_ray.evaluation.segmenter import segment_video
    from csj_ray.evaluation.sources import read_weights

    rows = {}
    for source in sources:
        weights = read_weights(source, usual="segmentation")
        segments = segment_video(weights, open_video(video).file, torch.device("cpu"))
        ends = [segment.end for segment in segments]
        moments = np.linspace(0, ends[-1], TIMELINE_STEPS, endpoint=False)
        rows[source] = [segments[index].label for index in np.searchsorted(ends, moments, "right")]
    return rows


def _neighbours(args: argparse.Namespace) -> Image:
    from csj_ray.evaluation.sources import find_file
    from csj_ray.nodes.retrieval import FORMAT_VERSION
    from csj_ray.reporting.figures.neighbours import draw_neighbours
    from csj_ray.storage import Location
    from csj_ray.tables import read_table

    file = find_file(args.inputs[0], args.node, "retrieval", "neighbours.parquet")
    table, about = read_table(file, FORMAT_VERSION)
    if "neighbours" not in table.column_names:
        raise UserError(f"{file} holds no neighbours; name a retrieval node or its run's output.")
    return draw_neighbours(table, Location.of(args.root or about["root"]), args.queries or 8)


def _titled(files: Sequence[Location]) -> dict[str, Location]:
    """Each file under the shortest end of its path, from its folder on, that tells them apart."""
    paths = {file: str(file).split("/") for file in files}
    parts = 2
    while len({tuple(path[-parts:]) for path in paths.values()}) < len(paths):
        parts += 1
    return {"/".join(path[-parts:]): file for file, path in paths.items()}


class Figure(NamedTuple):
    draw: Callable[[argparse.Namespace], Image]
    inputs: str
    counts: range  # of inputs
    options: tuple[str, ...]


FIGURES = {
    "puzzle": Figure(_puzzle, "VIDEO", range(1, 2), ("seed", "degree")),
    "attention": Figure(_attention, "SOURCE VIDEO...", range(2, MOST_ROWS + 1), ("node", "beside")),
    "lccd": Figure(_lccd, "SOURCE VIDEO...", range(2, MOST_ROWS + 1), ("node", "seed")),
    "timeline": Figure(_timeline, "LABELS...", range(1, MOST_ROWS + 1), ("beside", "video")),
    "neighbours": Figure(_neighbours, "SOURCE", range(1, 2), ("node", "queries", "root")),
}


def _usage(name: str) -> str:
    figure = FIGURES[name]
    return " ".join([name, figure.inputs, *(f"[--{option} ...]" for option in figure.options)])
