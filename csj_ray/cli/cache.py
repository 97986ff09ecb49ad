"""Decodes a dataset once, at training size. The `cache` node of any run then finds it done."""

import argparse
from contextlib import closing
from dataclasses import replace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", metavar="ROOT", help="the dataset's folder or URI, as downloaded")
    parser.add_argument(
        "overrides", metavar="key=value", nargs="*", default=[], help="such as clip.short_side=256"
    )
    parser.add_argument(
        "--recipe",
        default="finetune",
        help="take the frame size and rate from this recipe (default: 128 pixels, 30 fps)",
    )


def run(args: argparse.Namespace) -> int:
    from csj_ray.config.recipe import load_recipe
    from csj_ray.datasets import open_dataset
    from csj_ray.nodes.cache import every_video
    from csj_ray.runtime.runner import check_machines, folders
    from csj_ray.runtime.session import Session
    from csj_ray.sampling.clips import frame_spec
    from csj_ray.video import FrameCache

    recipe = load_recipe(args.recipe, [f"data.root={args.root}", *args.overrides])
    with closing(Session(recipe.run.runtime, recipe.run.wait_for_machines)) as session:
        folder, mapper = folders(recipe, session.runtime)[1], session.map
        if session.runtime == "cluster":
            check_machines(session, {args.root}, set(), cache_dir=folder)
        for variant in recipe.variants:
            config = variant.settings({})
            cache = FrameCache(folder, frame_spec(config.clip))
            # Every video is cached, so there is no need to hold any out.
            dataset = open_dataset(replace(config.data, test_share=0), folder, mapper)
            summary = cache.build(every_video(dataset), mapper)
            for file, reason in summary.broken.items():
                print(f"Left out: {file} ({reason})")
            print(
                f"{cache.folder}: {summary.built:,} videos added, "
                f"{summary.reused:,} there already, {summary.bytes / 1e6:,.0f} MB."
            )
    return 0
