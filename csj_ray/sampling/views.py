"""Decodes the test-time clips of videos, each distinct frame once, on CPU workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from csj_ray.config.network import ClipConfig
from csj_ray.parallel import Mapper
from csj_ray.sampling.clips import Windows, centre_crop, frame_spec
from csj_ray.video import BrokenVideo, Video, fetched_ahead, load_windows
from csj_ray.video.records import Frames

WINDOWS_IN_A_PART = 32  # a longer video comes in several parts, which bounds memory
PIXELS_IN_A_TASK = 40_000_000  # of clips, about; shared frames make the task smaller than that


@dataclass(frozen=True)
class ClipGroup:
    """Some or all of the clips of one video."""

    row: int
    frames: Frames
    windows: Windows  # into `frames`


@dataclass(frozen=True)
class Unreadable:
    row: int
    reason: str


_Request = tuple[int, Video, Windows]


def load_views(
    videos: Iterable[tuple[int, Video]],
    windows_of: Callable[[Video], Windows],
    clip: ClipConfig,
    centre_only: bool,
    mapper: Mapper,
) -> Iterator[ClipGroup | Unreadable]:
    """The parts of each numbered video, in order."""
    tasks = _tasks(videos, windows_of, PIXELS_IN_A_TASK // clip.short_side**2)
    return chain.from_iterable(mapper(partial(_load, clip, centre_only), tasks))


def _tasks(
    videos: Iterable[tuple[int, Video]], windows_of: Callable[[Video], Windows], most_frames: int
) -> Iterator[list[_Request]]:
    task: list[_Request] = []
    frames = 0
    for row, video in videos:
        windows = windows_of(video)
        for first in range(0, len(windows), WINDOWS_IN_A_PART):
            task.append((row, video, windows[first : first + WINDOWS_IN_A_PART]))
            frames += task[-1][2].size
            if frames >= most_frames:
                yield task
                task, frames = [], 0
    if task:
        yield task


def _load(
    clip: ClipConfig, centre_only: bool, task: list[_Request]
) -> list[ClipGroup | Unreadable]:
    parts: list[ClipGroup | Unreadable] = []
    videos = fetched_ahead(video for _, video, _ in task)
    for (row, _, windows), video in zip(task, videos, strict=True):
        try:
            frames, places = load_windows(video, frame_spec(clip), windows)
        except BrokenVideo as error:
            parts.append(Unreadable(row, error.reason))
        else:
            frames = centre_crop(frames, clip.size) if centre_only else frames
            parts.append(ClipGroup(row, frames, places))
    return parts
