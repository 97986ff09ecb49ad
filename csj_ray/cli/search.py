"""Lists the videos nearest to one, by cosine, among those that `csj embed` wrote."""

import argparse
import json

from csj_ray.arguments import up_to
from csj_ray.cli.columns import print_columns
from csj_ray.cli.options import add_device, add_source, open_device
from csj_ray.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("features", metavar="FEATURES", help="the Parquet file of `csj embed`")
    parser.add_argument("video", metavar="VIDEO")
    parser.add_argument(
        "-k", "--top", metavar="N", type=up_to(100_000), default=10, help="(default: 10)"
    )
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    from csj_ray.evaluation.embeddings import read_origin, search
    from csj_ray.evaluation.encoder import Encoder
    from csj_ray.evaluation.sources import read_weights
    from csj_ray.storage import Location

    file = Location.of(args.features)
    origin, weights = read_origin(file), read_weights(args.source, args.node, run=args.run)
    if weights.fingerprint() != origin.encoder:
        raise UserError(
            f"{file} was made by another encoder than {weights.source} is now; name the one that "
            f"was then at {origin.encoder_file}, or run `csj embed` again."
        )
    encoder = Encoder(weights.backbone().to(open_device(args.device)), weights.clip)
    query = encoder.embed(args.video, origin.clips).cpu().numpy()
    found = search(file, query, args.top)
    if args.json:
        print(json.dumps([{"video": name, "cosine": cosine} for name, cosine in found], indent=1))
    else:
        print_columns([["cosine", "video"], *([f"{cosine:.4f}", name] for name, cosine in found)])
    return 0
