"""Figures: those that a node leaves for the report, and those that `csj show` draws."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from csj_ray.errors import UserError
from csj_ray.reporting.sheet import spread, write_png
from csj_ray.storage import Location

if TYPE_CHECKING:
    from csj_ray.nodes.job import Job
    from csj_ray.sampling.video_set import VideoSet
    from csj_ray.training.worker import Worker
    from csj_ray.video import Video


def keep_figure(job: Job, worker: Worker, name: str, draw: Callable[[], Image.Image]) -> None:
    """Only the chief draws."""
    if not worker.is_chief:
        return
    try:
        small = draw().quantize(method=Image.Quantize.FASTOCTREE)  # 256 colours
        write_png(small, job.folder / "figures" / f"{name}.png")
    except (UserError, OSError) as error:  # the node's results matter more than its picture
        worker.journal.note(f"The {name} figure is left out: {error}")


def some_videos(videos: VideoSet, count: int) -> list[Video]:
    return videos.videos(spread(len(videos), count))


def titled(files: Sequence[Location]) -> dict[str, Location]:
    """Each file under the shortest end of its path, from its folder on, that tells them apart."""
    paths = {file: str(file).split("/") for file in files}
    parts = 2
    while len({tuple(path[-parts:]) for path in paths.values()}) < len(paths):
        parts += 1
    return {"/".join(path[-parts:]): file for file, path in paths.items()}
