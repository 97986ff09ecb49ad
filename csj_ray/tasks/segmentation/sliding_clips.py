"""The clips that follow one another along a long video, one for each of its features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.datasets.names import Integers
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.clips import Windows, centre_crop, frame_spec, random_crop
from csj_ray.sampling.colour import draw_jitter
from csj_ray.sampling.stream import Draw
from csj_ray.sampling.views import WINDOWS_IN_A_PART, ClipGroup
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.config import SegmentationConfig
from csj_ray.tasks.segmentation.data.frame_labels import Runs
from csj_ray.video import (
    DamagedFrames,
    Video,
    frame_count,
    iter_frames,
    load_sound_frames,
    source_indices,
)
from csj_ray.video.records import Frames

MOST_DRAWS = 20  # of a stretch, in search of one without damaged frames


@dataclass(frozen=True)
class SlidingClips:
    """About `fps` clips a second, a whole number of frames apart so that they share frames."""

    video: Video
    clip: ClipConfig
    fps: float

    @property
    def frames(self) -> Integers:
        """The stored frame at the middle of each clip."""
        return source_indices(self.video.info, frame_spec(self.clip), self._middles)

    @property
    def windows(self) -> Windows:
        """Those that reach past an end of the video repeat the frame there."""
        return np.asarray(np.clip(self._middles[:, None] + self._offsets, 0, self._length - 1))

    def frames_in(self, clips: int) -> int:
        """The most distinct frames that so many consecutive clips have."""
        return len(np.unique(self._middles[:clips, None] + self._offsets))

    @property
    def _offsets(self) -> Integers:
        return self.clip.stride * (np.arange(self.clip.frames) - self.clip.frames // 2)

    @property
    def _length(self) -> int:
        return frame_count(self.video.info, frame_spec(self.clip))

    @property
    def _middles(self) -> Integers:
        rate = self._length * self.video.info.fps / self.video.info.frames
        return np.arange(0, self._length, max(round(rate / self.fps), 1))

    def parts(self) -> Iterator[ClipGroup]:
        """What `load_views` gives, but in one pass over the video, with no seeking."""
        windows = self.windows
        source = enumerate(iter_frames(self.video, frame_spec(self.clip), bridge=True))
        is_used = np.zeros(self._length, bool)
        is_used[windows] = True
        held: dict[int, Frames] = {}
        for first in range(0, len(windows), WINDOWS_IN_A_PART):
            some = windows[first : first + WINDOWS_IN_A_PART]
            indices, places = np.unique(some, return_inverse=True)
            held = {index: frame for index, frame in held.items() if index >= indices[0]}
            while indices[-1] not in held:
                index, frame = next(source)
                if is_used[index]:
                    held[index] = frame
            frames = centre_crop(
                np.stack([held[index] for index in indices.tolist()]), self.clip.size
            )
            yield ClipGroup(0, frames, places.reshape(some.shape))


def nearest(sampled: Integers, frames: int) -> Integers:
    """For each of so many frames, the place of the nearest of the ascending `sampled` ones."""
    return np.searchsorted((sampled[:-1] + sampled[1:]) / 2, np.arange(frames))


def stretch_sample(
    clip: ClipConfig,
    settings: SegmentationConfig,
    classes: Sequence[str],
    truths: Mapping[Location, Runs],
    draw: Draw,
) -> Sample:
    """Consecutive clips from a random place, under one crop, flip and jitter."""
    rng, timeline = draw.rng(), SlidingClips(draw.video, clip, settings.fps)
    middles = timeline.frames
    for _ in range(MOST_DRAWS):
        first = rng.integers(max(len(middles) - settings.tuning.clips, 0) + 1)
        chosen = slice(first, first + settings.tuning.clips)
        windows = timeline.windows[chosen]
        indices, places = np.unique(windows, return_inverse=True)
        frames, is_sound = load_sound_frames(draw.video, frame_spec(clip), indices)
        if is_sound.all():
            break
    else:
        raise DamagedFrames(draw.video.file)
    return {
        "frames": random_crop(frames, clip, rng),
        "jitter": draw_jitter(settings.tuning.jitter, len(indices), rng),
        "windows": places.reshape(windows.shape),
        "labels": truths[draw.video.file].numbers_at(middles[chosen], classes),
    }
