"""Writes an encoder with its pre-processing, as safetensors or ONNX."""

import argparse

from csj_ray.cli.options import (
    add_device,
    add_force,
    add_source,
    open_device,
    usable_videos,
)
from csj_ray.cli.outputs import ONNX, SAFETENSORS, output_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("-o", "--output", metavar="FILE", required=True)
    parser.add_argument("--onnx", action="store_true", help="write ONNX, as a FILE.onnx does")
    parser.add_argument(
        "--calibrate",
        metavar="VIDEOS",
        help="take BatchNorm's statistics from this folder of videos; DPC's files have none",
    )
    add_force(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    from csj_ray.evaluation.export import calibrated, write_onnx, write_safetensors
    from csj_ray.evaluation.sources import find_file, read_weights
    from csj_ray.models.weights import Weights

    source = find_file(args.source, args.node, run=args.run)
    is_onnx = args.onnx or args.output.lower().endswith(".onnx")
    output = output_file(args.output, ONNX if is_onnx else SAFETENSORS, args.force, source)
    device = open_device(args.device)
    if args.calibrate:
        weights = calibrated(Weights.read(source), usable_videos(args.calibrate), device)
    else:
        weights = read_weights(source)
    (write_onnx if is_onnx else write_safetensors)(weights, output)
    print(f"Wrote {output} from {source}.")
    if is_onnx and weights.head.get("kind") not in (None, "classifier"):
        print("It holds the backbone alone; only safetensors keep this kind of head.")
    return 0
