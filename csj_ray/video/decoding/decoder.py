"""Stored frames of a file as upright RGB pictures."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import av

from csj_ray.retries import with_retries
from csj_ray.storage import Location
from csj_ray.video.decoding.container import open_track
from csj_ray.video.decoding.pixels import upright_rgb
from csj_ray.video.decoding.probing import digest
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.decoding.seeking import Inexact, decode_runs, plan_runs
from csj_ray.video.records import (
    CHANGED,
    MISSING,
    BrokenVideo,
    Frames,
    Integers,
    Video,
    unpack,
)


def decode(video: Video, wanted: Integers, size: tuple[int, int]) -> Iterator[Frames | None]:
    """The `wanted` stored frames, which strictly ascend, each (height, width, 3) as in `size`.

    None stands for a frame that is lost to damage.
    """
    if video.span:
        video, wanted = video.whole, wanted + video.span.first
    for frame in _frames(video, wanted):
        try:
            yield upright_rgb(frame, size, video.info.orientation)
        except av.FFmpegError as error:
            raise BrokenVideo(video.file, "unsupported colour format") from error


def open_unchanged(video: Video) -> BlockReader:
    """Raises `BrokenVideo` unless the file still holds the bytes that were probed."""
    file, video = video.file, video.whole
    try:
        source = BlockReader(file)
        mtime = video.mtime and with_retries(file, file.info).mtime_ns
        is_same = source.size == video.info.file_bytes and (
            mtime == video.mtime or _digest(file, mtime) == video.info.digest
        )
    except FileNotFoundError:
        if video.mtime is None:
            raise
        raise BrokenVideo(file, MISSING) from None
    if not is_same:
        raise BrokenVideo(file, CHANGED)
    return source


def current_digest(video: Video) -> str:
    return digest(open_unchanged(video))


@lru_cache(maxsize=4096)
def _digest(file: Location, mtime: int | None) -> str:
    """Of a file that was touched, or copied again: once for each time."""
    return digest(BlockReader(file))


def _frames(video: Video, wanted: Integers) -> Iterator[av.VideoFrame]:
    info, source = video.info, open_unchanged(video)
    done = 0
    if info.starts:
        runs = plan_runs(unpack(info.stamps), unpack(info.starts), wanted)
        with suppress(Inexact), open_track(source, quick=True) as track:
            for _, frame in decode_runs(track, runs):
                done += 1
                yield frame
    if done == len(wanted):
        return
    with open_track(source) as track:
        for number, frame in enumerate(track.frames()):
            if number == wanted[done]:
                yield frame
                done += 1
                if done == len(wanted):
                    return
    raise BrokenVideo(video.file, f"undecodable at frame {wanted[done]}")
