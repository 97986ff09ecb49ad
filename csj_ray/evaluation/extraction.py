"""Runs an encoder over a table of videos, shared out among the workers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from csj_ray.datasets import Problem
from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.sampling.video_set import VideoSet
from csj_ray.sampling.views import Unreadable
from csj_ray.training.worker import Worker
from csj_ray.video import Video

ROWS_AT_ONCE = 256  # read from the table


@dataclass(frozen=True)
class Extracted:
    rows: NDArray[np.int64]  # of the table, ascending; all but the videos that failed to decode
    labels: NDArray[np.int64]
    values: NDArray[np.float32]  # one for each of `rows`


def numbered_videos(video_set: VideoSet, rows: range) -> Iterator[tuple[int, Video]]:
    batches = (rows[first : first + ROWS_AT_ONCE] for first in range(0, len(rows), ROWS_AT_ONCE))
    return chain.from_iterable(zip(some, video_set.videos(some), strict=True) for some in batches)


def extract(
    encoder: Encoder,
    video_set: VideoSet,
    views: Views,
    summarise: Callable[[Tensor], Tensor],
    worker: Worker,
    phase: str | None,
) -> Extracted | None:
    """`summarise` of each video's (views, C) features, for the chief. Every worker must call it.

    The features are on the CPU. With a `phase` to name it, the work is shown as progress and may
    be interrupted.
    """
    mine = range(worker.rank, len(video_set), worker.world)
    videos, found = numbered_videos(video_set, mine), {}
    for done, (row, features) in enumerate(encoder.encode_videos(videos, views, worker.mapper), 1):
        if isinstance(features, Unreadable):
            worker.skip(Problem(video_set.name(row), features.reason))
        else:
            found[row] = summarise(features).detach().numpy()
        if phase:
            worker.journal.advance(phase, done, len(mine))
    worker.pool_undecodable()
    everyone = {row: value for theirs in worker.gather(found) for row, value in theirs.items()}
    if not worker.is_chief:
        return None
    if not everyone:
        raise UserError("None of the videos could be decoded; check them with `csj scan`.")
    rows = np.array(sorted(everyone))
    values = np.stack([everyone.pop(row) for row in rows.tolist()])
    if not np.isfinite(values).all():
        raise UserError("The encoder gives features that are not finite; check its weights.")
    return Extracted(rows, video_set.table.labels[rows], values)
