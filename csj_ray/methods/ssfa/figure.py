"""Sequence completions: two frames, the true third, and the candidates that were chosen."""

from PIL import Image

from csj_ray.datasets.names import Integers
from csj_ray.reporting.sheet import Row, draw_sheet, spread, tile
from csj_ray.video.records import Frames

QUERIES = 5


def draw_completions(
    candidates: Frames, queries: Integers, nearest: Integers, ranks: list[float]
) -> Image.Image:
    """Queries evenly spaced in the order of their ranks, so good and bad ones alike."""
    order, rows = sorted(range(len(ranks)), key=ranks.__getitem__), []
    for place in spread(len(order), QUERIES):
        query = order[place + len(order) // (2 * QUERIES)]
        shown = candidates[[*queries[query], *nearest[query]]]
        names = dict(zip(queries[query], ("first", "second", "true third"), strict=True))
        chosen = [f"{n}: {names.get(each, 'other')}" for n, each in enumerate(nearest[query], 1)]
        tiles = [tile(pixels.repeat(3 // pixels.shape[2], 2), sharp=True) for pixels in shown]
        label = f"true frame:\nrank {ranks[query]:g}\nof {len(candidates):,}"
        rows.append(Row(label, tiles, [*names.values(), *chosen]))
    return draw_sheet("Two frames, the true third, and the candidates nearest to 2 z2 - z1", rows)
