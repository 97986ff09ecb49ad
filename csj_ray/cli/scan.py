"""Counts a dataset's videos, finds the missing, broken and identical ones, and stores the index
that runs use. Finding problems is not a failure."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict

from csj_ray.config.data import DataConfig
from csj_ray.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", metavar="ROOT", help="the dataset's folder or URI, as downloaded")
    parser.add_argument(
        "overrides", metavar="data.key=value", nargs="*", default=[], help="as for `csj run`"
    )
    parser.add_argument(
        "--dataset",
        metavar="NAME",
        default=DataConfig.dataset,
        help="ucf101, hmdb51, kinetics, ssv2, epic, activitynet, list, classes or folder "
        "(default: recognise it)",
    )
    parser.add_argument(
        "--split", metavar="N", type=int, default=DataConfig.split, help="which official split"
    )
    parser.add_argument(
        "--annotations", metavar="PATH", help="the folder or file of lists, if not by the root"
    )
    parser.add_argument(
        "--cache",
        metavar="DIR",
        help="where the index goes (default: $CSJ_CACHE or ~/.cache/csj-ray)",
    )
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")


def run(args: argparse.Namespace) -> int:
    from csj_ray.datasets import open_dataset
    from csj_ray.datasets.summary import as_text, summarise
    from csj_ray.runtime.session import cpu_workers
    from csj_ray.storage import Location, user_cache

    data = DataConfig(args.root, args.dataset, args.split, args.annotations)
    if args.overrides:
        data = overridden(data, args.overrides)
    cache = Location.of(args.cache) if args.cache else user_cache()
    with redirect_stdout(sys.stderr), cpu_workers() as mapper:  # Ray prints, too
        dataset = open_dataset(data, cache, mapper)
    summary = summarise(dataset)
    text = json.dumps(summary, indent=1) if args.json else as_text(summary)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    return 0


def overridden(data: DataConfig, words: list[str]) -> DataConfig:
    from csj_ray.config.overrides import parse_overrides
    from csj_ray.config.schema import Config
    from csj_ray.config.validation import overlaid, validated

    changes = {}
    for key, (value, *others) in parse_overrides(words).items():
        if others or not key.startswith("data."):
            raise UserError(f"This command takes one value for each data.* setting, not '{key}'.")
        changes[key] = value
    return validated(Config, overlaid({"data": asdict(data)}, changes)).data
