"""Frames by index."""

import os
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from csj_ray.errors import UserError
from csj_ray.retries import with_retries
from csj_ray.storage import Location
from csj_ray.video.cache.parts import DamagedCache, read_cached
from csj_ray.video.decoding.decoder import current_digest, decode
from csj_ray.video.decoding.probing import probe
from csj_ray.video.records import DamagedFrames, Frames, FrameSpec, Integers, Mask, Video
from csj_ray.video.resampling import (
    Indices,
    as_indices,
    frame_count,
    frame_size,
    padded,
    source_indices,
)

LARGE_FILE_BYTES = 4 << 20  # `read_frames` decodes a larger file only as far as it is asked to


class NoSuchFrame(UserError, IndexError):
    """An index past the end of a video."""


def read_frames(path: str | os.PathLike[str] | Location, indices: Indices) -> Frames:
    """Frames of a video file, folder of frames or URI as upright RGB, uint8 (N, H, W, 3).

    Frame i is the i-th frame of a straight decode. Indices may come in any order, and repeat.
    """
    file, wanted = Location.of(path), as_indices(indices)
    found = with_retries(file, file.info)
    limit = int(wanted.max(initial=0)) + 1 if (found.size or 0) > LARGE_FILE_BYTES else None
    video = _probed(file, limit, (found.size, found.mtime_ns))
    info = video.info
    if wanted.size and wanted.max() >= info.frames:
        raise NoSuchFrame(
            f"{file} has no frame {wanted.max()}; choose from 0 to {info.frames - 1}."
        )
    return _all_sound(video, wanted, *_gather(video, wanted, (info.height, info.width)))


def load_frames(video: Video, spec: FrameSpec, indices: Indices) -> Frames:
    """Resampled frames, uint8 (N, H, W, 3). An index past the end repeats the last frame."""
    return _all_sound(video, indices, *load_sound_frames(video, spec, indices))


def load_sound_frames(video: Video, spec: FrameSpec, indices: Indices) -> tuple[Frames, Mask]:
    """As `load_frames`, with whether each is sound. A damaged one is black, and no error."""
    info = video.info
    if video.cached and video.cached.spec == spec:
        if not video.cached.places:
            current_digest(video)  # a video that is gone could not be cached
            raise DamagedCache(
                f"The frame cache no longer holds {video.file}; run again to build it anew."
            )
        return read_cached(info, spec, video.cached.places, padded(info, spec, indices))
    return _gather(video, source_indices(info, spec, indices), frame_size(info, spec))


def iter_frames(
    video: Video, spec: FrameSpec, indices: Indices | None = None, *, bridge: bool = False
) -> Iterator[Frames]:
    """Every resampled frame, or those at ascending `indices`: uint8 (H, W, 3), a few at a time.

    With `bridge`, the next sound frame, or else the last, stands in for a damaged one.
    """
    every = np.arange(frame_count(video.info, spec)) if indices is None else as_indices(indices)
    sound, owed = None, 0
    for picture, count in _pictures(video, spec, every):
        owed += count
        if picture is not None:
            yield from (picture.copy() for _ in range(owed))
            sound, owed = picture, 0
        elif not bridge:
            raise DamagedFrames(video.file)
    for _ in range(owed):
        if sound is None:
            raise DamagedFrames(video.file)
        yield sound.copy()


def lost_among(video: Video, spec: FrameSpec, indices: Integers) -> Integers:
    """Those of the ascending `indices` whose frames are lost to damage."""
    is_lost = [
        picture is None for picture, count in _pictures(video, spec, indices) for _ in range(count)
    ]
    return indices[is_lost]


def _pictures(
    video: Video, spec: FrameSpec, every: Integers
) -> Iterator[tuple[Frames | None, int]]:
    """Each with the number of times that it is shown."""
    if video.cached and video.cached.spec == spec:
        for start in range(0, len(every), 128):
            frames, is_sound = load_sound_frames(video, spec, every[start : start + 128])
            yield from ((frames[n] if sound else None, 1) for n, sound in enumerate(is_sound))
        return
    wanted, repeats = np.unique(source_indices(video.info, spec, every), return_counts=True)
    yield from zip(
        decode(video, wanted, frame_size(video.info, spec)), repeats.tolist(), strict=True
    )


def _all_sound(video: Video, indices: Indices, frames: Frames, is_sound: Mask) -> Frames:
    if not is_sound.all():
        raise DamagedFrames(video.file, f"frame {indices[int(is_sound.argmin())]} is damaged")
    return frames


def _gather(video: Video, stored: Integers, size: tuple[int, int]) -> tuple[Frames, Mask]:
    frames = np.empty((len(stored), *size, 3), np.uint8)
    is_sound = np.ones(len(stored), bool)
    places: dict[int, list[int]] = {}
    for place, number in enumerate(stored.tolist()):
        places.setdefault(number, []).append(place)
    wanted = sorted(places)
    for number, picture in zip(
        wanted, decode(video, np.array(wanted, np.int64), size), strict=True
    ):
        for place in places[number]:
            frames[place], is_sound[place] = (0, False) if picture is None else (picture, True)
    return frames, is_sound


@lru_cache(maxsize=4096)
def _probed(file: Location, limit: int | None, version: object) -> Video:
    """`version` sees to it that a changed file is probed again."""
    return Video(file, probe(file, limit=limit))
