"""Labels videos with a trained classifier, or segments them with a trained segmenter. A video that
cannot be read is named, the others are still done, and the exit code is 2."""

import argparse
import json
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from csj_ray.arguments import up_to
from csj_ray.cli.columns import print_columns
from csj_ray.cli.options import add_device, add_source, open_device
from csj_ray.errors import UserError
from csj_ray.features import declared

if TYPE_CHECKING:
    from csj_ray.storage import Location

Rows = list[dict[str, Any]]
_FORMATS = {"probability": ".1%", "start": ".2f", "end": ".2f", "label": ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser, "finetune")
    parser.add_argument("videos", metavar="VIDEO", nargs="+")
    parser.add_argument(
        "-k", "--top", metavar="N", type=up_to(100_000), default=5, help="classes (default: 5)"
    )
    parser.add_argument("--json", action="store_true", help="print the predictions as JSON")
    add_device(parser, precision=True)


def run(args: argparse.Namespace) -> int:
    from csj_ray.evaluation.inputs import open_video

    key, predict = _predictor(args)
    answers: Rows = []
    for video in args.videos:
        try:
            rows = predict(open_video(video).file)
        except (UserError, OSError) as error:
            print(f"csj: {error}", file=sys.stderr)
            answers.append({"video": video, "error": str(error)})
            continue
        answers.append({"video": video, key: rows})
        if not args.json:
            print(video)
            cells = [[format(value, _FORMATS[name]) for name, value in row.items()] for row in rows]
            print_columns([["", *row] for row in [list(rows[0]), *cells]])
    if args.json:
        print(json.dumps(answers, indent=1))
    return 2 if any("error" in answer for answer in answers) else 0


def _predictor(args: argparse.Namespace) -> tuple[str, Callable[["Location"], Rows]]:
    """What the weights predict, and the function that does it."""
    from csj_ray.evaluation.sources import read_weights

    weights = read_weights(args.source, args.node, "finetune", args.run, with_head=True)
    device = open_device(args.device)
    if not (predictor := declared("PREDICTORS").get(weights.head.get("kind", ""))):
        raise UserError(
            f"{weights.source} has no head to predict with; name the encoder of a node that was "
            "trained with labels."
        )
    return resolve_name(predictor)(weights, device, args.precision, args.top)  # type: ignore[no-any-return]
