"""Writes a feature for each video below a folder, as Parquet. Broken files are named and left
out."""

import argparse

from csj_ray.arguments import up_to
from csj_ray.cli.options import (
    add_device,
    add_force,
    add_source,
    mention,
    open_device,
    usable_videos,
)
from csj_ray.cli.outputs import FEATURES, output_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("folder", metavar="FOLDER", help="a folder or URI of videos")
    parser.add_argument("-o", "--output", metavar="FILE", required=True)
    parser.add_argument(
        "--clips",
        metavar="N",
        type=up_to(10_000),
        default=10,
        help="evenly spaced clips to average for each video (default: 10)",
    )
    add_force(parser)
    add_device(parser, precision=True)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from csj_ray.evaluation.embeddings import Origin, embed_videos, write_embeddings
    from csj_ray.evaluation.encoder import Encoder
    from csj_ray.evaluation.sources import find_file, read_weights

    source = find_file(args.source, args.node, run=args.run)
    output, device = (
        output_file(args.output, FEATURES, args.force, source),
        open_device(args.device),
    )
    weights = read_weights(source)
    encoder = Encoder(weights.backbone().to(device), weights.clip, args.precision)
    videos = usable_videos(args.folder)
    origin = Origin(
        weights.fingerprint(), str(source), str(videos.root), args.clips, args.precision
    )
    rows = embed_videos(encoder, videos, args.clips, mention)
    with tqdm(rows, "Embedding", len(videos), unit=" videos", delay=2, disable=None) as shown:
        count = write_embeddings(output, shown, origin)
    left_out = len(videos.unusable) + len(videos) - count
    print(f"Wrote {output}: {count:,} videos, and {left_out:,} left out.")
    return 0
