"""The frames of a folder, as bytes and decoded."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import chain
from typing import cast

import av
import numpy as np

from csj_ray.retries import with_retries
from csj_ray.storage import Location
from csj_ray.video.decoding.container import MAX_PIXELS
from csj_ray.video.folders.names import DECODERS
from csj_ray.video.records import CHANGED, MISSING, BrokenVideo, Integers, Video, unpack

AT_ONCE = 16  # pictures that are read in one go, or asked of an object store side by side
SPARE = 1.25  # a JPEG is decoded at a half, quarter or eighth, if that leaves this much to shrink

_RECHECK_NS = 60 * 10**9


class PictureDecoder:
    def __init__(self, pattern: str, shrink: float = 1.0) -> None:
        """The pictures are to be made smaller by at least `shrink`."""
        name = DECODERS[pattern.rpartition(".")[2].lower()]
        halvings = int(np.clip(np.log2(shrink / SPARE), 0, 3)) if name == "mjpeg" else 0
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(name, "r"))
        self._decoder.thread_count = 1
        self._decoder.options = {
            "max_pixels": MAX_PIXELS,
            "err_detect": "explode",
            "lowres": str(halvings),
        }

    def decode(self, data: bytes) -> av.VideoFrame | None:
        """None if the picture is damaged."""
        if not data:
            return None
        packet = av.Packet(data)
        packet.is_keyframe = True  # or a PNG is taken as a difference from the one before
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            return None
        return frames[0] if frames and not frames[0].is_corrupt else None


def folder_frames(
    video: Video, wanted: Integers, size: tuple[int, int]
) -> Iterator[av.VideoFrame | None]:
    """Each at least as large as `size`."""
    info = video.info
    decoder = PictureDecoder(info.pattern, min(info.height / size[0], info.width / size[1]))
    return map(decoder.decode, unchanged_pictures(video, unpack(info.stamps)[wanted].tolist()))


def unchanged_pictures(video: Video, numbers: Sequence[int]) -> Iterator[bytes]:
    """Raises `BrokenVideo` if one is gone, or the folder is no longer what was probed."""
    info, checked = video.info, video.mtime
    for data, mtime in read_pictures(video.file, info.pattern, numbers):
        if mtime is None:
            raise BrokenVideo(video.file, CHANGED if video.file.exists() else MISSING)
        if checked and mtime > checked:
            if (
                _digest_at(video.file, info.pattern, info.stamps, mtime // _RECHECK_NS)
                != info.digest
            ):
                raise BrokenVideo(video.file, CHANGED)
            checked = mtime
        yield data


def read_pictures(
    folder: Location, pattern: str, numbers: Sequence[int]
) -> Iterator[tuple[bytes, int | None]]:
    """The bytes of each and the time of its last change, which is None if there is no such file."""
    batches = (
        [folder / (pattern % number) for number in numbers[first : first + AT_ONCE]]
        for first in range(0, len(numbers), AT_ONCE)
    )
    return chain.from_iterable(map(partial(_read_all, folder), batches))


def folder_digest(folder: Location, pattern: str, stamps: bytes) -> str:
    state = hashlib.sha256()
    for data, _ in read_pictures(folder, pattern, unpack(stamps).tolist()):
        add_picture(state, data)
    return state.hexdigest()[:32]


def add_picture(state: hashlib._Hash, data: bytes) -> None:
    """Names have no part in a folder's digest, so that a renamed copy is known for one."""
    state.update(len(data).to_bytes(8))
    state.update(data)


@lru_cache(maxsize=4096)
def _digest_at(folder: Location, pattern: str, stamps: bytes, minute: int) -> str:
    """Of a folder that was touched, or copied again: once for each minute in which it was."""
    return folder_digest(folder, pattern, stamps)


def _read_all(folder: Location, files: list[Location]) -> list[tuple[bytes, int | None]]:
    if folder.is_local:
        return with_retries(folder, lambda: list(map(_read, files)))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(_read, files))


def _read(file: Location) -> tuple[bytes, int | None]:
    try:
        return file.read_bytes(), file.info().mtime_ns or 0
    except FileNotFoundError:
        return b"", None
