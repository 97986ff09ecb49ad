"""A table of videos, with the frame cache that holds them, if there is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from csj_ray.datasets import VideoTable
from csj_ray.sampling.plan import Purpose, generator
from csj_ray.video import FrameCache, Video


@dataclass(frozen=True)
class VideoSet:
    table: VideoTable
    cache: FrameCache | None = None
    is_all_cached: bool = False  # then a video that the cache lacks is not read from its file

    def __len__(self) -> int:
        return len(self.table)

    def videos(self, rows: Sequence[int]) -> list[Video]:
        videos = self.table.videos(rows)
        if self.cache is None:
            return videos
        return [self.cache.attach(video, self.is_all_cached) for video in videos]

    def name(self, row: int) -> str:
        return str(self.table.take([row]).names[0])

    def hold_out(self, share: float) -> tuple[VideoSet, VideoSet]:
        rest, held = self.table.hold_out(share)
        return replace(self, table=rest), replace(self, table=held)

    def distinct(self) -> VideoSet:
        """The first of each set of rows that have the same frames."""
        firsts = np.unique(self.table.digest_starts, return_index=True)[1]
        return replace(self, table=self.table.take(np.sort(firsts)))

    def subset(self, most: int) -> VideoSet:
        """At most so many of the videos, the same ones each time."""
        rows = generator(0, Purpose.SUBSET).permutation(len(self))[:most]
        return replace(self, table=self.table.take(np.sort(rows)))
