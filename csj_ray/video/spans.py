"""A span is a run of a file's frames, which looks like a shorter video to whoever reads it."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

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
        # The second at which each stored frame appears, and then that at which the last ends.
        self.edges = np.append(frame_times(info.stamps, info.frames), info.frames) / info.fps

    def frames_between(self, start: ArrayLike, end: ArrayLike) -> tuple[Integers, Integers]:
        """The first frame shown from `start` until `end`, and the one after the last.

        Each time is rounded to a frame, and no span is left without one.
        """
        shown, half = self.edges[:-1], 0.5 / self.info.fps
        first = shown.searchsorted(np.add(start, half), "right") - 1
        stop = shown.searchsorted(np.asarray(end, float) - half, "right")
        return first, np.maximum(stop, first + 1)

    def span_fields(self, firsts: list[int], stops: list[int]) -> Iterator[tuple[Any, ...]]:
        """The `OWN_FIELDS` of the stored frames from each first up to its stop."""
        info, edges = self.info, self.edges
        ticks = np.sort(unpack(info.stamps)) if info.stamps else None
        keys = unpack(info.starts).tolist() if info.starts else []
        # No span strays further from even spacing than the frames of its whole file do.
        drift = edges - np.arange(len(edges)) / info.fps
        is_even = bool(drift.max() - drift.min() < STEADY_SECONDS / 2)
        for first, stop in zip(firsts, stops, strict=True):
            count, seconds = stop - first, edges.item(stop - 1) - edges.item(first)
            fps = info.fps if count == 1 else round((count - 1) / seconds, 9)
            inside = keys[bisect_right(keys, first) : bisect_left(keys, stop)]
            yield (
                count,
                fps,
                hashlib.sha256(f"{info.digest}:{first}:{stop}".encode()).hexdigest()[:32],
                is_even or _is_steady(edges[first:stop], fps),
                b"" if ticks is None else pack(ticks[first:stop]),
                info.starts and _packed_starts(*[key - first for key in inside]),
            )


def _is_steady(shown: NDArray[np.float64], fps: float) -> bool:
    return bool(np.abs(shown - shown[0] - np.arange(len(shown)) / fps).max() <= STEADY_SECONDS)


@lru_cache(maxsize=1024)
def _packed_starts(*later: int) -> bytes:
    return pack([0, *later])


def span_of(video: Video, start: float, end: float) -> Video:
    """What a video's file shows between these seconds."""
    whole = video.whole
    recording = Recording(whole.info)
    first, stop = map(int, recording.frames_between(start, end))
    if stop - first == whole.info.frames:
        return whole
    (fields,) = recording.span_fields([first], [stop])
    info = replace(whole.info, **dict(zip(OWN_FIELDS, fields, strict=True)))
    return replace(whole, info=info, span=Span(whole.info, first))
