"""Scores every file of predictions against the ground truth of the same name: frame accuracy, Edit
and F1 at overlaps of 10, 25 and 50%, all in per cent, with 95% intervals."""

import argparse
import json

from csj_ray.tasks.segmentation.config import SegmentationConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", metavar="PREDICTIONS", help="a folder, with a file a video")
    parser.add_argument("ground_truth", metavar="GROUND_TRUTH", help="a folder of NAME.txt")
    parser.add_argument(
        "--background",
        metavar="LABELS",
        default=",".join(SegmentationConfig.background),
        help="what Edit and F1 leave out, with commas between (default: %(default)s)",
    )
    parser.add_argument(
        "--bundle", metavar="FILE", help="score just the videos that it lists, and require each"
    )
    parser.add_argument(
        "--max-mismatch",
        metavar="FRAMES",
        type=int,
        default=SegmentationConfig.max_mismatch,
        help="by which the two files of a video may differ in length (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from csj_ray.datasets.names import numbered
    from csj_ray.reporting.footing import interval
    from csj_ray.storage import Location
    from csj_ray.tasks.segmentation.data.layouts import person, read_bundle
    from csj_ray.tasks.segmentation.data.predictions import paired_files, predicted_videos
    from csj_ray.tasks.segmentation.scores import segment_scores

    predictions, truths = Location.of(args.predictions), Location.of(args.ground_truth)
    names = read_bundle(Location.of(args.bundle)) if args.bundle else predicted_videos(predictions)
    videos = paired_files(predictions, truths, names, args.max_mismatch)
    background = [label.strip() for label in args.background.split(",")]
    scores = segment_scores(videos, background, numbered([person(name) for name in names]))
    if args.json:
        print(json.dumps(scores, indent=1))
    else:
        print(f"{'videos':<9}{scores['videos']:>9}\n{'groups':<9}{scores['groups']:>9}")
        for name, score in scores.items():
            if bounds := interval(scores, name):
                print(f"{name:<9}{score:>9.4f}  [{bounds[0]:.1f}, {bounds[1]:.1f}]")
    return 0
