"""Says what an encoder is and where it came from. It also takes a checkpoint, an export, or the
features that `csj embed` wrote."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from csj_ray.cli.columns import in_units, print_columns
from csj_ray.cli.options import add_source
from csj_ray.models.published import IMAGE, TEMPORAL, VIDEO

CLASSES_NAMED = 10

Values = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")


def run(args: argparse.Namespace) -> int:
    from csj_ray.evaluation.description import describe
    from csj_ray.evaluation.sources import find_file

    found = describe(find_file(args.source, args.node, run=args.run))
    print(json.dumps(found, indent=1)) if args.json else print_columns(list(_lines(found)))
    return 0


def _lines(found: Values) -> Iterator[tuple[str, str]]:
    yield "File", found["file"]
    yield "Type", f"{found['type']}, {in_units(found['bytes'])}"
    if found["type"] == "features":
        yield "Rows", f"{found['rows']:,}"
        yield "Made with", _settings(found["made_with"])
        return
    if "model" in found:
        yield "Backbone", f"{_backbone(found['model'])}; {found['values']:,} values"
    yield "Clips", _settings(found["clip"])
    yield "Head", _head(found["head"]) if found["head"] else "none, so it gives features only"
    if not (origin := found["origin"]):
        yield "Origin", "not recorded, so it may have seen any video"
        return
    yield "Origin", _step(origin)
    start = origin
    while start := start.get("started_from"):
        yield "Started from", _step(start)
    seen = "{labelled_videos:,} videos with labels, and {unlabelled_videos:,} without"
    others = "" if origin["all_videos_recorded"] else ", besides videos that are not recorded"
    yield "Has seen", seen.format(**origin) + others


def _settings(values: Values) -> str:
    plain = {key: value for key, value in values.items() if value not in (None, {})}
    return ", ".join(f"{key}={value}" for key, value in plain.items())


def _backbone(model: Values) -> str:
    """A published model has none of R2D3D's settings, and too many of its own to list."""
    if model.get("name") not in (IMAGE, VIDEO, TEMPORAL):
        return _settings(model)
    return f"name={model['name']}, of the type {model['options']['config']['model_type']}"


def _head(head: Values) -> str:
    classes = head.get("classes", [])
    more = f" and {len(classes) - CLASSES_NAMED:,} more" * (len(classes) > CLASSES_NAMED)
    named = ", ".join(map(str, classes[:CLASSES_NAMED]))
    return f"{head.get('kind', 'a head')} of {len(classes):,} classes: {named}{more}"


def _step(about: Values) -> str:
    """One training in the line of those that made the weights."""
    wording = {
        "node": "the node {}",
        "method": "of the kind {}",
        "steps": "{:,} steps",
        "run": "in the run {}",
        "key": "key {}",
        "sha256": "a file with the SHA-256 {:.16}...",
    }
    counts = ("labelled_videos", "unlabelled_videos", "all_videos_recorded")
    rest = {k: v for k, v in about.items() if k not in (*wording, *counts, "started_from")}
    told = [text.format(about[key]) for key, text in wording.items() if about.get(key)]
    return ", ".join(filter(None, [*told, _settings(rest)])) or "not recorded"
