"""Checks that this machine or cluster is ready to train, times it, and projects a recipe's time.
It needs no data, and takes under three minutes. The exit code is 1 if a check fails."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

from csj_ray.arguments import up_to
from csj_ray.cli.columns import print_columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        metavar="RECIPE key=value",
        nargs="*",
        default=[],
        help="as for `csj run` (default recipe: pretrain)",
    )
    parser.add_argument(
        "--videos",
        metavar="N",
        type=up_to(10**9),
        default=10_000,
        help="training videos to project the time for (default: 10,000)",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(args: argparse.Namespace) -> int:
    from csj_ray.config.recipe import load_recipe
    from csj_ray.graph.building import build_graph
    from csj_ray.runtime.session import Session

    words = args.words if args.words and "=" not in args.words[0] else ["pretrain", *args.words]
    recipe = load_recipe(words[0], words[1:])
    session = Session(recipe.run.runtime, recipe.run.wait_for_machines)
    nodes = build_graph(recipe)

    from csj_ray.doctor.examination import Examination

    with redirect_stdout(sys.stderr):
        found = Examination(recipe, nodes, session, args.videos, print).run()
    if args.json:
        print(json.dumps(found, indent=1))
    else:
        print_columns(list(_rows(found)))
        print("Ready." if found["ready"] else "\n".join(["Not ready.", *found["faults"]]))
    return int(not found["ready"])


def _rows(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Versions", ", ".join(f"{name} {each}" for name, each in found["versions"].items())
    if hardware := found.get("hardware"):
        text = "{cores} cores and {gpus} GPUs, runtime={runtime}; trains on {device} in {precision}"
        yield "Hardware", text.format(**hardware)
    if decoding := found.get("decoding"):
        text = "{cached_ms:.1f} ms of CPU a clip from the cache, {uncached_ms:.1f} from a 256p file"
        yield "Decoding", text.format(**decoding)
    if feed := found.get("feed"):
        text = "{clips_per_second:,.0f} clips a second into one worker (decoders: {decoders})"
        yield "Feed", text.format(**feed)
    for number, device in enumerate(found.get("devices", [])):
        if "losses" in device:
            text = (
                "{name} on {machine}: loss {losses[2]:.3f}, in fp32 on the CPU {cpu_losses[2]:.3f}"
            )
            yield f"Device {number}", text.format(**device)
        for kind, rates in device["clips_per_second"].items():
            text = f"{kind}: {rates['eager']:,.1f} clips a second eagerly"
            text += f", {rates['compiled']:,.1f} compiled" if "compiled" in rates else ""
            text += f"; compiled: {rates['not_compiled']}" if "not_compiled" in rates else ""
            yield "", text
    if cores := found.get("cores_for_a_gpu"):
        yield (
            "A GPU needs",
            "{cached} cores with the frame cache, {uncached} without".format(**cores),
        )
    if (projection := found.get("projection")) and projection["nodes"]:
        workers = max(node["workers"] for node in projection["nodes"].values())
        yield (
            "Projected",
            f"{projection['recipe']} trains for {_in_words(projection['seconds'])} on "
            f"{projection['videos']:,} videos (workers: {workers})",
        )
    if projection and projection["not_counted"]:
        yield "Not projected", ", ".join(projection["not_counted"])


def _in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} seconds"
