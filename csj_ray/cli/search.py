"""Lists the videos or moments that are nearest to a query, by cosine, among those that `csj embed`
wrote."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import TYPE_CHECKING

from csj_ray.arguments import MOST_ROWS, up_to
from csj_ray.cli.columns import print_columns
from csj_ray.cli.options import add_device, add_force, add_source, open_device
from csj_ray.cli.outputs import PNG, output_file
from csj_ray.cli.starting import importing
from csj_ray.cli.videos import clock, seconds
from csj_ray.errors import UserError

if TYPE_CHECKING:
    from csj_ray.evaluation.search import Hit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("features", metavar="FEATURES", help="the Parquet file of `csj embed`")
    parser.add_argument("video", metavar="VIDEO", help="the query")
    parser.add_argument(
        "--at",
        metavar="TIME",
        type=seconds(0),
        help="search for this moment of the query, in seconds or H:MM:SS (default: all of it)",
    )
    parser.add_argument(
        "-k",
        "--top",
        metavar="N",
        type=up_to(100_000),
        default=10,
        help="how many to list (default: 10)",
    )
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    parser.add_argument("--sheet", metavar="FILE", help="also draw their thumbnails, as a PNG")
    parser.add_argument(
        "--root", metavar="FOLDER", help="for --sheet: where the videos are, if they have moved"
    )
    add_force(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    if args.sheet and args.top > MOST_ROWS:
        raise UserError(f"A sheet has at most {MOST_ROWS} rows; lower -k from {args.top}.")
    if args.root and not args.sheet:
        raise UserError("--root says where a sheet's videos are; add --sheet, or leave it out.")
    with importing():
        from csj_ray.evaluation.embeddings import read_origin, read_places
        from csj_ray.storage import Location

        file = Location.of(args.features)
        sheet = args.sheet and output_file(args.sheet, PNG, args.force, file)
        origin, meanwhile = read_origin(file), ThreadPoolExecutor(1)
        places = meanwhile.submit(read_places, file)  # while torch is imported

        from csj_ray.evaluation.encoder import Encoder
        from csj_ray.evaluation.inputs import at_rate, open_video
        from csj_ray.evaluation.search import search
        from csj_ray.evaluation.sources import read_weights
        from csj_ray.evaluation.windows import Timeline
        from csj_ray.models.building import quickly_built

    device, weights = open_device(args.device), read_weights(args.source, args.node, run=args.run)
    fingerprint, backbone = meanwhile.submit(weights.fingerprint), quickly_built(weights)
    meanwhile.shutdown()
    if fingerprint.result() != origin.encoder:
        raise UserError(
            f"{file} was made by another encoder than {weights.source} is now; name the one that "
            f"was then at {origin.encoder_file}, or run `csj embed` again."
        )
    timeline = Timeline(at_rate(open_video(args.video), origin.folder_fps), weights.clip)
    if args.at is not None:
        query = timeline.around(args.at, origin.every, origin.clips)
    else:
        query = timeline.whole(0, max(origin.clips, 10) if origin.every else origin.clips)
    encoder = Encoder(backbone.to(device), weights.clip)
    encoder.most_clips = len(query.clips)
    hits = search(file, encoder.embed_rows([query])[0].cpu().numpy(), args.top, places.result())
    _print(hits, args.json)
    if sheet:
        from csj_ray.cli.thumbnails import draw_hits
        from csj_ray.reporting.sheet import write_png

        write_png(draw_hits(query, hits, args.root or origin.root, origin.folder_fps), sheet)
    return 0


def _print(hits: list[Hit], as_json: bool) -> None:
    rows = [{k: value for k, value in asdict(hit).items() if value is not None} for hit in hits]
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    times = [name for name in ("start", "end") if rows and name in rows[0]]
    cells = [
        [f"{row['cosine']:.4f}", *(clock(row[t]) for t in times), row["video"]] for row in rows
    ]
    print_columns([["cosine", *times, "video"], *cells])
