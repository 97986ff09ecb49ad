"""What `Encoder.embed` takes as a video: a file, a span of one, or frames in memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from csj_ray.config.data import DataConfig
from csj_ray.errors import UserError
from csj_ray.evaluation.inputs import open_video
from csj_ray.storage import Location
from csj_ray.video import Video, VideoInfo
from csj_ray.video.decoding.pixels import upright_rgb
from csj_ray.video.records import MAX_OUTPUT_FPS, Frames, Integers
from csj_ray.video.spans import span_of

File = str | os.PathLike[str] | Location
Given = File | tuple[File, float, float] | NDArray[np.uint8] | Tensor


@dataclass(frozen=True, eq=False)
class InMemory(Video):
    frames: Frames = field(kw_only=True)

    def decode(self, wanted: Integers, size: tuple[int, int]) -> Iterator[Frames]:
        """Scaled as a file's frames are."""
        for number in wanted:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(self.frames[number]), "rgb24")
            yield upright_rgb(frame, size, self.info)


def is_one(given: object) -> bool:
    """Whether it is a video, and not several."""
    if isinstance(given, np.ndarray):
        return given.dtype.kind not in "OU"  # or else a column of names
    return _is_span(given) or isinstance(given, str | os.PathLike | Location | Tensor)


def _is_span(given: object) -> bool:
    if not isinstance(given, tuple) or len(given) != 3:
        return False
    file, *times = given
    return isinstance(file, str | os.PathLike | Location) and all(
        isinstance(t, Real) for t in times
    )


def as_video(given: Any, fps: float | None, usual_fps: float) -> Video:
    if isinstance(given, np.ndarray | Tensor):
        return _in_memory(given, usual_fps if fps is None else fps)
    if fps is not None:
        raise UserError("fps is for frames in memory, and a file has its own rate; leave it out.")
    if not is_one(given):
        raise UserError(
            f"{given!r:.80} is not a video; give a file, (file, start, end), or an array of frames."
        )
    return _span(*given) if _is_span(given) else open_video(given)


def _span(file: File, start: float, end: float) -> Video:
    video = open_video(file)
    length = video.info.frames / video.info.fps
    if not (0 <= start < min(end, length) and end <= length + DataConfig().max_overrun):
        raise UserError(
            f"{video.file} has no span from {start:g} to {end:g} s; choose a start and a later "
            f"end from 0 to {length:.2f}."
        )
    return span_of(video, start, end)


def _in_memory(given: NDArray[Any] | Tensor, fps: float) -> Video:
    frames = np.asarray(given.detach().cpu() if isinstance(given, Tensor) else given)
    if frames.ndim != 4 or frames.shape[-1] != 3 or frames.dtype != np.uint8 or not frames.size:
        raise UserError(
            f"The frames are {frames.dtype} {list(frames.shape)}; give one array of uint8 RGB, as "
            "(frames, height, width, 3)."
        )
    if not 1 / 3600 <= fps <= MAX_OUTPUT_FPS:
        raise UserError(f"fps is {fps!r}; choose from one frame an hour to {MAX_OUTPUT_FPS}.")
    count, height, width, _ = frames.shape
    return InMemory(Location("frames"), VideoInfo(count, fps, width, height, ""), frames=frames)
