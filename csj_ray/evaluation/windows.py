"""Which clips stand for each row of features: a whole video, or a window of time in it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.sampling.clips import even_windows, frame_spec
from csj_ray.video import Video, frame_count, source_indices
from csj_ray.video.records import Integers
from csj_ray.video.resampling import frame_times

Seconds = NDArray[np.float64]  # from the first frame of the file
Times = tuple[float, float]  # start and end

MOST_CLIPS = 10_000  # in a row
MOST_INDICES = 1 << 18  # of frames, in one `Rows`


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of one video that follow one another. Each is the mean of K clips of T frames."""

    source: int  # which of the caller's videos it is
    video: Video
    first: int  # the first row's number among the video's
    times: Seconds  # (R, 2): start and end
    # Neither of these descends along either axis.
    members: Integers  # (R, K) of `clips`
    clips: Integers  # (N, T) stored frames; no two clips are the same


class Timeline:
    """When the frames that an encoder takes of a video are shown."""

    def __init__(self, video: Video, clip: ClipConfig, span: Times | None = None) -> None:
        """If the video is a span, `span` says where it lies in its file."""
        info, spec = video.info, frame_spec(clip)
        self.video, self.clip = video, clip
        self.start, self.end = span or (0.0, info.frames / info.fps)
        self._stored = source_indices(info, spec, np.arange(frame_count(info, spec)))
        self.shown = self.start + frame_times(info.stamps, info.frames)[self._stored] / info.fps
        self.reach = (clip.frames - 1) * clip.stride + 1  # frames from a clip's first to its last
        self.rate = len(self.shown) * info.fps / info.frames

    def whole(self, source: int, clips: int) -> Rows:
        times = np.array([[self.start, self.end]])
        return self._rows(source, 0, times, even_windows(self.video, self.clip, clips)[None])

    def count(self, every: float) -> int:
        """How many windows there are."""
        return max(round((self.end - self.start - self._length(every)) / every), 0) + 1

    def windows(self, source: int, every: float, clips: int, done: int = 0) -> Iterator[Rows]:
        """All but the first `done`. The last one is cut or stretched to end with the video."""
        count, most = self.count(every), max(MOST_INDICES // (clips * self.clip.frames), 1)
        # Clips that overlap start on whole strides, so that they have the very same frames.
        stride, hop = self.clip.stride, every * self.rate
        grid = stride if stride <= hop < clips * self.reach else 1
        for first in range(done, count, most):
            numbers = np.arange(first, min(first + most, count))
            starts = self.start + every * numbers
            ends = np.where(numbers == count - 1, self.end, starts + self._length(every))
            times = np.stack([starts, ends], 1).round(6)
            yield self._rows(source, first, times, self._clips(times, clips, grid))

    def around(self, at: float, every: float | None, clips: int) -> Rows:
        """The window whose middle is at so many seconds, or as near as the video allows."""
        if not self.start <= at <= self.end:
            raise UserError(
                f"{self.video.file} has no moment at {at:g} s; choose one from {self.start:g} to "
                f"{self.end:.2f}."
            )
        length = self._length(every or 0)
        start = max(min(at - length / 2, self.end - length), self.start)
        times = np.array([[start, min(start + length, self.end)]])
        return self._rows(0, 0, times, self._clips(times, clips, 1))

    def _rows(self, source: int, first: int, times: Seconds, clips: Integers) -> Rows:
        """`clips` are (R, K, T) resampled frames."""
        stored = self._stored[np.minimum(clips, len(self._stored) - 1)]
        distinct, members = np.unique(np.concatenate(stored), axis=0, return_inverse=True)
        return Rows(source, self.video, first, times, members.reshape(clips.shape[:2]), distinct)

    def _length(self, every: float) -> float:
        return max(every, self.reach / self.rate)

    def _clips(self, times: Seconds, count: int, grid: int) -> Integers:
        """Evenly spaced in each window; a single one is in its middle."""
        first, stop = np.searchsorted(self.shown, times.T - 1e-5)[..., None]
        places = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        starts = np.round((first + places * np.maximum(stop - first - self.reach, 0)) / grid)
        starts = np.minimum(starts, max(len(self.shown) - self.reach, 0) // grid)
        steps = self.clip.stride * np.arange(self.clip.frames)
        return np.asarray(grid * starts.astype(np.int64)[..., None] + steps)
