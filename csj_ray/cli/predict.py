"""Labels videos with a trained classifier, or segments them with a trained segmenter. A video that
cannot be read is named, the others are still done, and the exit code is 2."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from csj_ray.arguments import up_to
from csj_ray.cli.columns import print_columns
from csj_ray.cli.options import add_device, add_source, open_device
from csj_ray.cli.starting import importing
from csj_ray.cli.videos import add_videos, list_settings
from csj_ray.errors import UserError
from csj_ray.features import declared

if TYPE_CHECKING:
    from csj_ray.evaluation.selection import Part
    from csj_ray.video import Video

Row = dict[str, Any]
Predict = Callable[["Video"], list[Row]]
_FORMATS = {"probability": ".1%", "start": ".2f", "end": ".2f", "label": ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser, "finetune")
    add_videos(parser)
    parser.add_argument(
        "-k", "--top", metavar="N", type=up_to(100_000), default=5, help="classes (default: 5)"
    )
    parser.add_argument("--json", action="store_true", help="print the predictions as JSON")
    add_device(parser, precision=True)


def run(args: argparse.Namespace) -> int:
    key, predict = _predictor(args)

    from csj_ray.evaluation.selection import Selection

    answers = []
    for part in Selection(args.videos, list_settings(args)).parts:
        for answer in _answers(part, key, predict):
            answers.append(answer)
            if "error" in answer:
                print(f"csj: {answer['error']}", file=sys.stderr)
            elif not args.json:
                _print(answer, answer[key])
    if args.json:
        print(json.dumps(answers, indent=1))
    return 2 if any("error" in answer for answer in answers) else 0


def _answers(part: Part, key: str, predict: Predict) -> Iterator[Row]:
    from csj_ray.video import BrokenVideo

    for problem in part.left_out:
        name = problem.path
        name = name if part.is_as_listed(problem) else part.as_given(part.folder / name)
        yield {"video": name, "error": str(BrokenVideo(name, problem.reason))}
    for video, span in part:
        answer: Row = {"video": part.as_given(video.file)}
        if span:
            answer["start"], answer["end"] = span
        try:
            answer[key] = [_in_file(row, span[0]) if span else row for row in predict(video)]
        except (UserError, OSError) as error:
            answer["error"] = str(error)
        yield answer


def _in_file(row: Row, start: float) -> Row:
    """A span's times count from its own start."""
    return row | {name: row[name] + start for name in ("start", "end") if name in row}


def _print(answer: Row, rows: list[Row]) -> None:
    span = ", from {start:.2f} to {end:.2f} s".format(**answer) if "start" in answer else ""
    print(answer["video"] + span)
    cells = [[format(value, _FORMATS[name]) for name, value in row.items()] for row in rows]
    print_columns([["", *row] for row in [list(rows[0]), *cells]])


def _predictor(args: argparse.Namespace) -> tuple[str, Predict]:
    """What the weights predict, and the function that does it."""
    with importing():
        from csj_ray.evaluation.sources import read_weights

    device = open_device(args.device)
    weights = read_weights(args.source, args.node, "finetune", args.run, with_head=True)
    if not (predictor := declared("PREDICTORS").get(weights.head.get("kind", ""))):
        raise UserError(
            f"{weights.source} has no head to predict with; name the encoder of a node that was "
            "trained with labels."
        )
    return resolve_name(predictor)(weights, device, args.precision, args.top)  # type: ignore[no-any-return]
