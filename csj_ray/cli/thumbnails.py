"""The sheet of `csj search`: frames of the query, and of what was found."""

from functools import cache

import numpy as np
from PIL import Image

from csj_ray.cli.videos import clock
from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.evaluation.inputs import at_rate, open_video
from csj_ray.evaluation.search import Hit
from csj_ray.evaluation.windows import Rows, Timeline
from csj_ray.reporting.sheet import TILE, Row, draw_sheet, tile
from csj_ray.sampling.clips import centre_crop, frame_spec
from csj_ray.storage import Location
from csj_ray.video import load_windows

FRAMES = 5  # in a row
_THUMBNAIL = ClipConfig(frames=1, stride=1, size=TILE, short_side=TILE, fps=None)


def draw_hits(query: Rows, hits: list[Hit], root: str, folder_fps: float | None) -> Image.Image:
    """The hits' names start from `root`, unless it is empty."""

    @cache
    def timeline_of(name: str) -> Timeline:
        video = open_video(Location.of(root) / name if root else name)
        return Timeline(at_rate(video, folder_fps), _THUMBNAIL)

    title = f"The query\n{query.video.file.name}"
    rows = [_row(title, Timeline(query.video, _THUMBNAIL), *query.times[0])]
    for rank, hit in enumerate(hits, 1):
        title = f"{rank}. cosine {hit.cosine:.3f}\n{hit.video}"
        try:
            rows.append(_row(title, timeline_of(hit.video), hit.start, hit.end))
        except UserError, OSError:
            rows.append(Row(f"{title}\ncannot be read", []))
    if hits and not any(row.tiles for row in rows[1:]):
        raise UserError(
            f"None of the videos that were found can be read, such as '{hits[0].video}' in "
            f"'{root}'; say where they are with --root."
        )
    return draw_sheet("The query, and the nearest to it by cosine, each from start to end.", rows)


def _row(title: str, timeline: Timeline, start: float | None, end: float | None) -> Row:
    edges = np.linspace(start or 0, end or timeline.end, FRAMES + 1)
    indices = np.searchsorted(timeline.shown, (edges[:-1] + edges[1:]) / 2, "right") - 1
    found, places = load_windows(timeline.video, frame_spec(_THUMBNAIL), indices[:, None])
    frames = centre_crop(found, TILE)[places[:, 0]]
    return Row(title, list(map(tile, frames)), list(map(clock, timeline.shown[indices])))
