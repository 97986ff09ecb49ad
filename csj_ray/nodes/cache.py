"""The `cache` node: decodes a dataset once, at training size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from csj_ray.config.schema import Config
from csj_ray.datasets import Dataset, Problem, VideoTable
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import frame_cache
from csj_ray.storage import Location
from csj_ray.video import Video
from csj_ray.video.records import PASSING

if TYPE_CHECKING:
    from csj_ray.training.worker import Worker

ROWS_AT_ONCE = 4096


def videos(dataset: Dataset, config: Config | None = None) -> list[VideoTable]:
    """The training split, the scored one if it was downloaded, and those that no list names."""
    scored = dataset.splits.get(dataset.scored_split or "")
    return [dataset.videos("train"), *filter(None, [scored, dataset.unlisted])]


def every_video(dataset: Dataset) -> Iterator[Video]:
    for table in videos(dataset):
        for first in range(0, len(table), ROWS_AT_ONCE):
            yield from table.videos(range(first, min(first + ROWS_AT_ONCE, len(table))))


def run(job: Job, worker: Worker) -> Metrics:
    def watched[Item, Result](
        function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        shards = list(items)
        for done, result in enumerate(worker.mapper(function, shards), 1):
            worker.journal.advance("caching", done, len(shards))
            yield result

    summary = frame_cache(job).build(every_video(job.data), watched, worker.journal.note)
    lost = {  # it is not these files' own fault, so the cache is not whole
        job.data.root.path_to(Location.of(file)): reason
        for file, reason in summary.broken.items()
        if reason in PASSING
    }
    for table in videos(job.data) if lost else ():
        for path, name in zip(table.paths.to_pylist(), table.names.to_pylist(), strict=True):
            if path in lost:
                worker.skip(Problem(name, lost[path]))
    return {
        "videos": summary.built + summary.reused,
        "broken": len(summary.broken),
        "bytes": summary.bytes,
    }


def is_intact(job: Job, metrics: Metrics) -> bool:
    """The frames lie outside the output, where they may have been deleted since."""
    cache = frame_cache(job)
    attached = (cache.attach(video, required=True).cached for video in every_video(job.data))
    return all(cached is None or cached.places for cached in attached)
