"""A span is a run of a file's frames, which looks like a shorter video to whoever reads it."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csj_ray.video.decoding.probing import STEADY_SECONDS
from csj_ray.video.records import Integers, Span, Video, VideoInfo, pack, unpack
from csj_ray.video.resampling import frame_times

# The fields of a VideoInfo in which a span differs from its file.
OWN_FIELDS = ("frames", "fps", "digest", "steady", "stamps", "starts")


class Recording:
    """A whole file, to cut spans from. Seconds count from its first frame."""

    def __init__(self, info: VideoInfo) -> None:
        self.info = info

    @cached_property
    def edges(self) -> NDArray[np.float64]:
        """The second at which each stored frame appears, and then that at which the last ends."""
        info = self.info
        return np.asarray(np.append(frame_times(info.stamps, info.frames), info.frames) / info.fps)

    def frames_between(self, start: ArrayLike, end: ArrayLike) -> tuple[Integers, Integers]:
        """The first frame shown from `start` until `end`, and the one after the last.

        Each time is rounded to a frame, and no span is left without one.
        """
        shown, half = self.edges[:-1], 0.5 / self.info.fps
        first = np.searchsorted(shown, np.add(start, half), "right") - 1
        stop = np.searchsorted(shown, np.asarray(end, float) - half, "right")
        return first, np.maximum(stop, first + 1)

    def span_info(self, first: int, stop: int) -> VideoInfo:
        """Of the stored frames from `first` up to `stop`."""
        info, count = self.info, stop - first
        if count == info.frames:
            return info
        shown = self.edges[first:stop] - self.edges[first]
        fps = info.fps if count == 1 else round((count - 1) / float(shown[-1]), 9)
        keys = self._starts[slice(*np.searchsorted(self._starts, [first + 1, stop]))]
        return replace(
            info,
            frames=count,
            fps=fps,
            digest=hashlib.sha256(f"{info.digest}:{first}:{stop}".encode()).hexdigest()[:32],
            steady=bool(np.abs(shown - np.arange(count) / fps).max() <= STEADY_SECONDS),
            stamps=info.stamps and pack(self._ticks[first:stop]),
            starts=info.starts and pack(np.append(0, keys - first)),
        )

    @cached_property
    def _ticks(self) -> Integers:
        return np.sort(unpack(self.info.stamps))

    @cached_property
    def _starts(self) -> Integers:
        return unpack(self.info.starts) if self.info.starts else np.zeros(1, np.int64)


def span_of(video: Video, start: float, end: float) -> Video:
    """What a video's file shows between these seconds."""
    whole = video.whole
    recording = Recording(whole.info)
    first, stop = map(int, recording.frames_between(start, end))
    info = recording.span_info(first, stop)
    return whole if info is whole.info else replace(whole, info=info, span=Span(whole.info, first))
