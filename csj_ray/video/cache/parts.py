"""A part is a run of one video's frames as the cache stores it: a table, then the pictures.

Most videos are one part. Long ones are several, which bounds a shard and its builder's memory.
A frame that the video has lost to damage has an empty picture.
"""

import hashlib
import math
import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np

from csj_ray.retries import with_retries
from csj_ray.storage import Location
from csj_ray.video.cache import jpeg
from csj_ray.video.cache.fetching import fetched, kept_start, open_part
from csj_ray.video.cache.shard_copies import discard_copy
from csj_ray.video.decoding.decoder import decode
from csj_ray.video.records import CachedPart, Frames, FrameSpec, Integers, Mask, Video, VideoInfo
from csj_ray.video.resampling import frame_count, frame_size, source_indices

SHARD_PIXELS = 400_000_000  # about 120 MB
MAX_GAP_BYTES = 1 << 20  # unwanted bytes that are quicker to read than to ask around
MAX_READ_BYTES = 8 << 20

_ROW = 12  # bytes to a frame in the table: offset in the part, size and seal, as uint32


class DamagedCache(OSError):
    """A shard is gone, or no longer holds what was written. The video itself is not at fault."""

    @staticmethod
    def at(shard: Location) -> DamagedCache:
        return DamagedCache(
            f"The frame cache's shard {shard} is damaged or missing; delete it if it is there, "
            "and build the cache again."
        )


@dataclass(frozen=True, slots=True)
class Part:
    video: Video
    start: int  # resampled frames
    stop: int

    @property
    def key(self) -> bytes:
        name = f"{self.video.info.frames_key}:{self.start}:{self.stop}"
        return hashlib.blake2b(name.encode(), digest_size=16).digest()


def split(video: Video, spec: FrameSpec) -> list[Part]:
    count, length = frame_count(video.info, spec), _part_length(video.info, spec)
    return [Part(video, start, min(start + length, count)) for start in range(0, count, length)]


def encode_part(part: Part, spec: FrameSpec) -> bytes:
    info = part.video.info
    numbers = np.arange(part.start, part.stop)
    stored, which = np.unique(source_indices(info, spec, numbers), return_inverse=True)
    pictures = list(jpeg.compress(decode(part.video, stored, frame_size(info, spec))))
    sizes = np.array([len(picture) for picture in pictures])
    offsets = len(numbers) * _ROW + sizes.cumsum() - sizes
    seals = [_seal(pictures[i], info, n) for i, n in zip(which, numbers.tolist(), strict=True)]
    table = np.stack([offsets[which], sizes[which], seals], axis=1).astype("<u4")
    return b"".join([table.tobytes(), *pictures])


def read_cached(
    info: VideoInfo, spec: FrameSpec, places: tuple[CachedPart, ...], wanted: Integers
) -> tuple[Frames, Mask]:
    """Resampled frames, uint8 (N, H, W, 3), and whether each is sound. The others are black."""
    frames = np.empty((len(wanted), *frame_size(info, spec), 3), np.uint8)
    is_sound = np.ones(len(wanted), bool)
    length, numbers = _part_length(info, spec), wanted.tolist()
    by_part: dict[int, list[int]] = {}
    for slot in sorted(range(len(numbers)), key=numbers.__getitem__):
        by_part.setdefault(numbers[slot] // length, []).append(slot)
    for number, slots in by_part.items():
        part, its_frames = places[number], [numbers[slot] for slot in slots]
        pictures = _sound_pictures(part, info, spec, its_frames)
        if not pictures and not part.shard.is_local and discard_copy(part.shard, part.shard_bytes):
            pictures = _sound_pictures(part, info, spec, its_frames)
        if not pictures:
            raise DamagedCache.at(part.shard)
        for slot, picture in zip(slots, pictures, strict=True):
            if picture:
                jpeg.decompress(picture, frames[slot])
            else:
                frames[slot], is_sound[slot] = 0, False
    return frames, is_sound


def _sound_pictures(
    part: CachedPart, info: VideoInfo, spec: FrameSpec, numbers: list[int]
) -> list[memoryview]:
    """Of these frames, which ascend within the part; or none, if any is damaged or gone."""
    length = _part_length(info, spec)
    rows = [number % length for number in numbers]
    try:
        part = fetched(part)
        if part.shard.is_local or part.data is not None:
            table = None
        else:
            count = min(length, frame_count(info, spec) - (numbers[0] - rows[0]))
            table = kept_start(part, count * _ROW)
        about = (rows[-1] - rows[0]) * math.prod(frame_size(info, spec)) // 3
        found = with_retries(part.shard, partial(_fetch, part, rows, table), about)
    except FileNotFoundError:
        return []
    is_sound = len(found) == len(numbers) and all(
        _seal(picture, info, number) == seal
        for number, (picture, seal) in zip(numbers, found, strict=True)
    )
    return [picture for picture, _ in found] if is_sound else []


def _fetch(
    part: CachedPart, rows: list[int], table: memoryview | None
) -> list[tuple[memoryview, int]]:
    """The picture and seal of each row: for a clip, one read of the table and one of pictures."""
    with open_part(part) as read:
        first, span = rows[0] * _ROW, (rows[-1] + 1 - rows[0]) * _ROW
        table = read(first, span) if table is None else table[first : first + span]
        if len(table) < span:
            return []
        entries = np.frombuffer(table, "<u4").reshape(-1, 3)[np.subtract(rows, rows[0])].tolist()
        runs: list[list[list[int]]] = []
        begin = end = -MAX_READ_BYTES
        for entry in entries:
            if entry[0] - end > MAX_GAP_BYTES or entry[0] - begin > MAX_READ_BYTES:
                runs.append([])
                begin = entry[0]
            runs[-1].append(entry)
            end = entry[0] + entry[1]
        found = []
        for run in runs:
            begin, end = run[0][0], run[-1][0] + run[-1][1]
            data = read(begin, end - begin)
            found += [(data[at - begin : at - begin + size], seal) for at, size, seal in run]
        return found


def _seal(picture: bytes | memoryview, info: VideoInfo, number: int) -> int:
    """A checksum that also says which frame of which video the picture is."""
    return zlib.crc32(picture, zlib.crc32(f"{info.digest}:{number}".encode()))


def _part_length(info: VideoInfo, spec: FrameSpec) -> int:
    height, width = frame_size(info, spec)
    return max(1, SHARD_PIXELS // (height * width))
