"""What is known of a video without opening it."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csj_ray.errors import UserError
from csj_ray.storage import Location

Frames = NDArray[np.uint8]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

MAX_OUTPUT_SIDE = 2048
MAX_OUTPUT_FPS = 1000
TRANSPOSE, FLIP_ROWS, FLIP_COLUMNS = 1, 2, 4  # done in this order, they turn a frame upright
CHANGED, MISSING = "changed since it was scanned", "missing"
DAMAGED_MARK = "-damaged"  # in the `variant` of a video that has lost frames
PASSING = (CHANGED, MISSING)  # the other reasons are faults of the very bytes that were scanned


class BrokenVideo(UserError):
    """A fault of the file itself, which reading it again would not cure."""

    def __init__(self, file: Location | str, reason: str) -> None:
        super().__init__(str(file), reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot use the video {self.args[0]} ({self.reason}); replace or remove it."


class DamagedFrames(BrokenVideo):
    """Some of the wanted frames are lost to damage. The video's other frames can be read."""

    def __init__(self, file: Location | str, reason: str = "damaged frames") -> None:
        super().__init__(file, reason)

    def __str__(self) -> str:
        return f"Cannot read all that is wanted of {self.args[0]} ({self.reason}); replace it."


@dataclass(frozen=True, slots=True)
class VideoInfo:
    """What `probe` finds. The defaults describe a plain video that is decoded from its start."""

    frames: int  # the count of a straight decode
    fps: float  # the mean rate
    width: int  # of the first frame, upright
    height: int
    digest: str  # hex hash of the file's bytes
    file_bytes: int = 0
    pixel_aspect: float = 1.0  # an upright pixel's width over its height
    orientation: int = 0  # TRANSPOSE | FLIP_ROWS | FLIP_COLUMNS
    steady: bool = True  # whether frames come at about the mean rate throughout
    stamps: bytes = b""  # packed: the timestamp of each frame's packet, if they are usable
    starts: bytes = b""  # packed: the frames where decoding can start; empty if seeking is inexact
    stream: int = 0  # its place among the file's video streams
    peak_nits: float = 0.0  # the brightest light of an HDR video
    damaged: bytes = b""  # packed: the frames that are known to be lost
    pattern: str = ""  # in a folder of frames, their names as a %-format of their stamps
    variant: str = ""  # tells these frames from those of a plain decode of the first stream

    @property
    def frames_key(self) -> str:
        """Names the frames that are read, where `digest` names the bytes."""
        return self.digest + self.variant


@dataclass(frozen=True)
class FrameSpec:
    """The size and rate at which frames are wanted."""

    short_side: int = 128
    stretch_to: int | None = None  # a fixed width, with `short_side` as the height
    fps: float | None = 30.0  # None counts frames as stored

    def __post_init__(self) -> None:
        for name, side in (("short_side", self.short_side), ("stretch_to", self.stretch_to)):
            if side is not None and not 2 <= side <= MAX_OUTPUT_SIDE:
                raise UserError(f"{name} is {side!r}; choose 2 to {MAX_OUTPUT_SIDE} pixels.")
        if self.fps is not None and not 0 < self.fps <= MAX_OUTPUT_FPS:
            raise UserError(f"fps is {self.fps!r}; choose a rate above 0, up to {MAX_OUTPUT_FPS}.")


class CachedPart(NamedTuple):
    shard: Location
    offset: int
    size: int  # at most
    shard_bytes: int
    data: memoryview | None = None  # all of it, if it has been fetched into memory


@dataclass(frozen=True, slots=True)
class CachedFrames:
    """Where in a frame cache one video lies."""

    spec: FrameSpec
    places: tuple[CachedPart, ...]  # none if the cache has lost it


class Span(NamedTuple):
    """Where a video lies in a longer file."""

    whole: VideoInfo  # of the file
    first: int  # the stored frame at which it starts


@dataclass(frozen=True, slots=True)
class Video:
    """A file, or a span of one. A span's `info` describes the span, as if it were a file."""

    file: Location
    info: VideoInfo
    cached: CachedFrames | None = None
    mtime: int | None = None  # in ns, when it was indexed
    span: Span | None = None

    @property
    def whole(self) -> Video:
        return Video(self.file, self.span.whole, mtime=self.mtime) if self.span else self


def pack(values: ArrayLike) -> bytes:
    """Integers as compressed differences: some 30 bytes for a video at a constant rate."""
    whole = np.asarray(values, np.int64)
    steps = whole.astype("<i8")
    steps[1:] -= whole[:-1]  # np.diff takes longer than compressing does
    return zlib.compress(steps, wbits=-15)


def unpack(packed: bytes) -> Integers:
    return np.frombuffer(zlib.decompress(packed, wbits=-15), "<i8").cumsum(dtype=np.int64)
