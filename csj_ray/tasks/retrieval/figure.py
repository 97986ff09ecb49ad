"""A sheet of retrieval's queries, each with its nearest training videos."""

from argparse import Namespace
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import pyarrow as pa
from PIL import Image, ImageDraw, ImageOps

from csj_ray.config.network import ClipConfig
from csj_ray.datasets.table import BETWEEN_LABELS
from csj_ray.errors import UserError
from csj_ray.evaluation.inputs import centre_clips, open_video
from csj_ray.reporting.sheet import BLUE, ORANGE, TILE, Row, draw_sheet, spread, tile
from csj_ray.storage import Location
from csj_ray.tables import read_table
from csj_ray.video import span_of

FORMAT_VERSION = 1  # of neighbours.parquet
_THUMBNAIL = ClipConfig(frames=1, stride=1, size=TILE, short_side=TILE)
_BORDER = 4  # pixels


def draw_neighbours(table: pa.Table, root: Location, queries: int) -> Image.Image:
    """`table` is a retrieval node's. Queries are evenly spaced in it, and not chosen by score."""
    rows, read = [], 0
    for query in table.take(spread(len(table), queries)).to_pylist():
        files = [root / name for name in (query["video"], *query["neighbours"])]
        frames = list(
            map(
                _middle_frame,
                files,
                *(_times(query, side) for side in ("start", "end")),
                strict=False,
            )
        )
        read += sum(frame is not None for frame in frames)
        tiles = [frame or _blank() for frame in frames]
        captions = [f"{query['label']}\nthe query"]
        found = zip(query["neighbour_labels"], query["cosines"], strict=True)
        for rank, (label, cosine) in enumerate(found, 1):
            is_hit = set(label.split(BETWEEN_LABELS)) & set(query["label"].split(BETWEEN_LABELS))
            colour = BLUE if is_hit else ORANGE
            tiles[rank] = ImageOps.expand(ImageOps.crop(tiles[rank], _BORDER), _BORDER, colour)
            captions.append(f"{label}\ncosine {cosine:.3f}")
        title = files[0].name + (f"\nfrom {query['start']:g} s" if query.get("start") else "")
        rows.append(Row(title, tiles, captions))
    if not read:
        raise UserError(
            f"None of the videos can be read in {root}; say where they are with --root."
        )
    heading = (
        "Retrieval: the middle frame of each query, and of its nearest training videos.\n"
        "Blue: the query's class. Orange: another class."
    )
    return draw_sheet(heading, rows)


def _times(query: dict[str, Any], side: str) -> Iterable[float | None]:
    """Of the query and its neighbours. A table without times is of whole files."""
    return [query[side], *query[f"neighbour_{side}s"]] if side in query else repeat(None)


def _middle_frame(file: Location, start: float | None, end: float | None) -> Image.Image | None:
    try:
        video = open_video(file)
        video = video if start is None or end is None else span_of(video, start, end)
        return tile(centre_clips(video, _THUMBNAIL, 1)[0, 0])
    except UserError, OSError:
        return None


def _blank() -> Image.Image:
    blank = Image.new("RGB", (TILE, TILE), "lightgrey")
    ImageDraw.Draw(blank).text((TILE / 2, TILE / 2), "unreadable", "black", anchor="mm")
    return blank


def show(args: Namespace) -> Image.Image:
    from csj_ray.evaluation.sources import find_file  # torch is slow to import

    file = find_file(args.inputs[0], args.node, "retrieval", "neighbours.parquet", args.run)
    table, about = read_table(file, FORMAT_VERSION)
    if "neighbours" not in table.column_names:
        raise UserError(f"{file} holds no neighbours; name a retrieval node or its run's output.")
    return draw_neighbours(table, Location.of(args.root or about["root"]), args.queries or 8)
