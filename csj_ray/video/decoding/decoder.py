"""Stored frames of a file as upright RGB pictures."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count, dropwhile, islice

import av
import numpy as np

from csj_ray.retries import with_retries
from csj_ray.storage import Location
from csj_ray.video.decoding.container import open_track
from csj_ray.video.decoding.damage import MOST_HELD, Shown, straight
from csj_ray.video.decoding.pixels import upright_rgb
from csj_ray.video.decoding.probing import digest
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.decoding.seeking import Inexact, decode_runs, plan_runs
from csj_ray.video.folders.pictures import folder_digest, folder_frames
from csj_ray.video.records import (
    CHANGED,
    MISSING,
    BrokenVideo,
    Frames,
    Integers,
    Video,
    VideoInfo,
    unpack,
)

type Numbered = Iterator[tuple[int, av.VideoFrame | None]]


def decode(video: Video, wanted: Integers, size: tuple[int, int]) -> Iterator[Frames | None]:
    """The `wanted` stored frames, which strictly ascend, each (height, width, 3) as in `size`.

    None stands for a frame that is lost to damage.
    """
    if span := video.span:
        video, wanted = video.whole, wanted + span.first
    info = video.info
    is_lost = np.isin(wanted, unpack(info.damaged)) if info.damaged else np.zeros(len(wanted), bool)
    sought = wanted[~is_lost]
    frames = folder_frames(video, sought, size) if info.pattern else _frames(video, sought)
    for lost in is_lost.tolist():
        frame = None if lost else next(frames)
        try:
            yield None if frame is None else upright_rgb(frame, size, info)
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
    """Raises `BrokenVideo` if the video is gone, or has plainly changed."""
    if not (info := video.whole.info).pattern:
        return digest(open_unchanged(video))
    if not video.file.exists():
        raise BrokenVideo(video.file, MISSING)
    return folder_digest(video.file, info.pattern, info.stamps)


@lru_cache(maxsize=4096)
def _digest(file: Location, mtime: int | None) -> str:
    """Of a file that was touched, or copied again: once for each time."""
    return digest(BlockReader(file))


def _frames(video: Video, wanted: Integers) -> Iterator[av.VideoFrame | None]:
    info, source = video.info, open_unchanged(video)
    done = 0
    if info.starts:
        runs = plan_runs(unpack(info.stamps), unpack(info.starts), wanted)
        with suppress(Inexact), open_track(source, info.stream, quick=True) as track:
            for _, frame in decode_runs(track, runs, is_sound=not info.damaged):
                done += 1
                yield frame
    if done == len(wanted):
        return
    with open_track(source, info.stream) as track:
        shown = straight(track)
        for number, frame in _numbered(shown, info) if info.stamps else _counted(shown):
            while number >= wanted[done]:
                yield frame if number == wanted[done] else None
                done += 1
                if done == len(wanted):
                    return
    raise BrokenVideo(video.file, f"undecodable at frame {wanted[done]}")


def _counted(shown: Iterator[Shown], start: int = 0) -> Numbered:
    return enumerate((frame for _, frame in shown), start)


def _numbered(shown: Iterator[Shown], info: VideoInfo) -> Numbered:
    """Frames are counted up to the first damage. From there on, only their stamps can tell."""
    stamps = unpack(info.stamps).tolist()
    for number, due in enumerate([] if info.damaged else stamps):
        if (first := next(shown, None)) is None:
            break
        if first.stamp == due and first.frame is not None:
            yield number, first.frame
            continue
        ahead = [first, *islice(shown, MOST_HELD)]
        is_sound = all(frame is not None for _, frame in ahead)
        shown = chain(ahead, shown)
        if is_sound and due in (stamp for stamp, _ in ahead):  # only the stamps are out of order
            yield from _counted(shown, number)
            return
        if is_sound:  # the decoder has dropped a picture without a word
            shown = dropwhile(lambda each: not (each.frame and each.frame.key_frame), shown)
        break
    numbers = dict(zip(stamps, count()))
    yield from ((numbers[stamp], frame) for stamp, frame in shown if frame and stamp in numbers)
    yield info.frames, None
