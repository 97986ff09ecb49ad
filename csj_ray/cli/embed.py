"""Writes a feature for each video, or for each window of it, as Parquet. Broken files are named and
left out. After an interruption, the same command goes on from where it was."""

import argparse

from csj_ray.arguments import up_to
from csj_ray.cli.options import add_device, add_force, add_source, mention, open_device
from csj_ray.cli.outputs import FEATURES, output_file
from csj_ray.cli.starting import importing
from csj_ray.cli.videos import add_videos, list_settings, seconds
from csj_ray.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_videos(parser)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="a Parquet file")
    parser.add_argument(
        "--every",
        metavar="SECONDS",
        type=seconds(0.01),
        help="write a row for a window every so many seconds, and not one for each video",
    )
    parser.add_argument(
        "--clips",
        metavar="N",
        type=up_to(10_000),
        help="evenly spaced clips to average for each row (default: 10, or 1 with --every)",
    )
    add_force(parser)
    add_device(parser, precision=True)


def run(args: argparse.Namespace) -> int:
    with importing():
        from csj_ray.evaluation.embedder import Embedder
        from csj_ray.evaluation.embeddings import Origin
        from csj_ray.evaluation.encoder import Encoder
        from csj_ray.evaluation.selection import Selection
        from csj_ray.evaluation.sources import find_file, read_weights
        from csj_ray.models.building import quickly_built
        from csj_ray.storage import Location

    device = open_device(args.device)
    for place in (places := list(map(Location.of, args.videos))):
        if not place.exists():
            raise UserError(f"{place} does not exist; name a video, a folder or a list.")
    source = find_file(args.source, args.node, run=args.run)
    output = output_file(
        args.output, FEATURES, args.force, source, *(p for p in places if not p.is_dir())
    )
    weights = read_weights(source)
    encoder = Encoder(quickly_built(weights).to(device), weights.clip, args.precision)
    encoder.speed_up()
    videos = Selection(args.videos, data := list_settings(args))
    for problem in (left_out := videos.left_out):
        mention(problem)
    if not len(videos):
        raise UserError(f"No video in {args.videos[0]} is usable; check them with `csj scan`.")
    clips, root = args.clips or (1 if args.every else 10), str(videos.root or "")
    origin = Origin(
        weights.fingerprint(), str(source), root, clips, args.precision, args.every, data.folder_fps
    )
    embedder = Embedder(encoder, videos, origin, mention)
    rows = embedder.write(output)
    windows = f"{rows:,} windows of " if args.every else ""
    written = f"{windows}{embedder.embedded:,} {'spans' if videos.has_spans else 'videos'}"
    lost = len(left_out) + len(videos) - embedder.embedded
    print(f"Wrote {output}: {written}, and {lost:,} left out.")
    if embedder.reused:
        print(f"{embedder.reused:,} of its rows are from an interrupted run.")
    return 0
