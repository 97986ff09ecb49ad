"""Cuts clips out of videos. A window is the indices of a clip's frames."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from csj_ray.config.network import ClipConfig
from csj_ray.sampling.batches import Sample
from csj_ray.video import FrameSpec, Video, frame_count, load_windows
from csj_ray.video.records import Frames

Windows = NDArray[np.int64]  # (clips, T)

NEARBY_SECONDS = 10.0  # as long as a clip of Kinetics, all of which counts as one action


def frame_spec(clip: ClipConfig) -> FrameSpec:
    return FrameSpec(clip.short_side, clip.stretch_to, clip.fps)


def random_clip(video: Video, clip: ClipConfig, rng: np.random.Generator) -> Frames:
    """A random window, with one random crop and flip for all its frames."""
    return clip_at(video, random_start(video, clip, rng), clip, rng)


def random_start(
    video: Video, clip: ClipConfig, rng: np.random.Generator, near: int = 0, seconds: float = np.inf
) -> int:
    """A window's first frame, within so many `seconds` of the frame `near`."""
    reach = np.floor(seconds * _rate(video, clip))
    first, last = int(max(near - reach, 0)), int(min(near + reach, _last_start(video, clip)))
    return first + int(rng.integers(last - first + 1))


def second_in_file(video: Video, clip: ClipConfig, frame: int) -> float:
    """About when a frame is shown."""
    before = video.span.first / video.span.whole.fps if video.span else 0
    return before + frame / _rate(video, clip)


def whereabouts(video: Video, clip: ClipConfig, starts: Iterable[int], nearby: float) -> Sample:
    """What tells nearby clips apart: their file, and their moments in units of `nearby` seconds."""
    seconds = np.array([second_in_file(video, clip, start) for start in starts], np.float32)
    file = np.array(int(video.whole.info.digest[:15], 16))
    return {"moments": seconds / np.float32(nearby), "file": file}


def clip_at(video: Video, start: int, clip: ClipConfig, rng: np.random.Generator) -> Frames:
    window = start + clip.stride * np.arange(clip.frames)
    frames, (places,) = load_windows(video, frame_spec(clip), window[None])
    return random_crop(frames if len(frames) == len(places) else frames[places], clip, rng)


def random_crop(frames: Frames, clip: ClipConfig, rng: np.random.Generator) -> Frames:
    """Flipped half of the time, if flipping is on."""
    size = clip.size
    top, left = (rng.integers(side - size + 1) for side in frames.shape[1:3])
    crop = frames[:, top : top + size, left : left + size]
    if rng.random() < 0.5 and clip.flips:
        # Whole pixels at a time: NumPy reverses three-byte runs several times more slowly.
        return np.ascontiguousarray(crop.view("V3")[:, :, ::-1]).view(np.uint8)
    return np.ascontiguousarray(crop)


def even_windows(video: Video, clip: ClipConfig, count: int) -> Windows:
    """Evenly spaced from the start of the video to its end; a single one is in the middle."""
    places = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    return _windows(np.round(places * (_last_start(video, clip) // clip.stride)), clip)


def covering_windows(video: Video, clip: ClipConfig) -> Windows:
    """Half-overlapping, from the start of the video to its end."""
    last = _last_start(video, clip) // clip.stride
    return _windows(np.append(np.arange(0, last, max(clip.frames // 2, 1)), last), clip)


def crop_corners(height: int, width: int, size: int) -> list[tuple[int, int]]:
    """(top, left) of the centre crop, and then of the four corners."""
    bottom, right = height - size, width - size
    return [(bottom // 2, right // 2), (0, 0), (0, right), (bottom, 0), (bottom, right)]


def centre_crop(frames: Frames, size: int) -> Frames:
    top, left = crop_corners(frames.shape[1], frames.shape[2], size)[0]
    return np.ascontiguousarray(frames[:, top : top + size, left : left + size])


def _windows(starts: NDArray[np.number], clip: ClipConfig) -> Windows:
    """Starts count strides, so that overlapping windows have the very same frames."""
    return clip.stride * (starts.astype(np.int64)[:, None] + np.arange(clip.frames))


def _rate(video: Video, clip: ClipConfig) -> float:
    """Resampled frames in a second."""
    return frame_count(video.info, frame_spec(clip)) * video.info.fps / video.info.frames


def _last_start(video: Video, clip: ClipConfig) -> int:
    span = (clip.frames - 1) * clip.stride + 1
    return max(frame_count(video.info, frame_spec(clip)) - span, 0)
