"""Videos that a node lost while it ran: how many it may lose, and what its result is then worth."""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from csj_ray.datasets import VideoTable
from csj_ray.datasets.names import Integers, positions
from csj_ray.datasets.table import Problem, too_many
from csj_ray.nodes.kind import Videos
from csj_ray.video import BrokenVideo, FrameSpec, Video, iter_frames
from csj_ray.video.records import PASSING

Lost = Mapping[str, str]  # why, by name


def too_many_lost(lost: Lost, videos: Sequence[Videos], most: float) -> str | None:
    """A sentence, if a table has lost more than a share, with what its split lacked before."""
    tables = [table for table in videos if isinstance(table, VideoTable)]
    for table in tables:
        if len(rows := rows_of(lost, table)):
            whole = sum(len(other) for other in tables if other.unusable is table.unusable)
            kept = (1 - len(rows) / len(table)) * whole / (whole + len(table.unusable))
            if kept < 1 - most - 1e-9:
                name = str(table.names[rows[0]])
                return too_many(len(rows), len(table), Problem(name, lost[name]), most)
    return None


def recovered(lost: Lost, videos: Sequence[Videos]) -> dict[str, str]:
    """Those of the lost videos that the node would not lose now."""
    found = {name: reason for name, reason in lost.items() if reason in PASSING}
    for table in videos:
        if still_gone := getattr(table, "still_gone", None):  # it lists files that never were there
            gone = still_gone(found)
            found = {name: reason for name, reason in found.items() if name not in gone}
        if isinstance(table, VideoTable):
            rows = rows_of({name: "" for name in lost if name not in found}, table)
            for name, video in zip(
                table.take(rows).names.to_pylist(), table.videos(rows), strict=True
            ):
                if _decodes(video):
                    found[name] = lost[name]
    return found


def rows_of(lost: Lost, table: VideoTable) -> Integers:
    if not lost:
        return np.empty(0, np.int64)
    return np.flatnonzero(positions(table.names, pa.array(list(lost), table.names.type)) >= 0)


def _decodes(video: Video) -> bool:
    try:
        deque(iter_frames(video, FrameSpec(2, 2, fps=None)), maxlen=0)
    except BrokenVideo:
        return False
    return True
