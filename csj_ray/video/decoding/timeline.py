"""Which frames a file holds, and where decoding can start."""

from array import array
from dataclasses import dataclass
from itertools import islice

import av
import numpy as np

from csj_ray.video.decoding.container import Track, check_size, open_track
from csj_ray.video.decoding.nal import is_plain
from csj_ray.video.decoding.pixels import checksum
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.decoding.seeking import Inexact, decode_runs, plan_runs
from csj_ray.video.records import BrokenVideo, Integers

MAX_FRAMES = 3_000_000
MAX_REORDER = 32  # frames; timestamps further out of order than this have jumped
OPENING_FRAMES = 3  # decoded to confirm what the packets say


@dataclass(frozen=True)
class Timeline:
    first: av.VideoFrame
    frames: int
    stamps: Integers | None = None  # of each frame, in the order of a straight decode
    starts: Integers | None = None


def check_length(source: BlockReader, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise BrokenVideo(source.file, f"past the limit of {MAX_FRAMES:,} frames")


def from_packets(track: Track) -> Timeline | None:
    """The timeline of regular H.264 or HEVC, where each packet is a frame. Otherwise None."""
    decoder = track.stream.codec_context
    setup = decoder.extradata or b""
    regular = (
        track.format in ("mov", "matroska")
        and decoder.name in ("h264", "hevc")
        and "420" in (decoder.pix_fmt or "")  # 4:4:4 may need a note in the first packet
        and decoder.field_order <= 1  # not interlaced
        and setup[:1] == b"\1"
    )
    reorders = decoder.has_b_frames
    shown, hidden, keys = array("q"), array("q"), array("q")
    opening: list[av.VideoFrame] = []
    for count, packet in enumerate(track.packets(), 1):
        check_length(track.source, count)
        if packet.is_corrupt and packet.pos and packet.pos + packet.size >= track.source.size:
            raise BrokenVideo(track.source.file, "truncated")
        if (
            not regular
            or packet.pts is None
            or not is_plain(packet, decoder.name, setup, count == 1)
        ):
            regular = False
            continue
        (hidden if packet.is_discard else shown).append(packet.pts)
        if packet.is_keyframe:
            keys.append(packet.pts)
        if len(opening) < OPENING_FRAMES:
            try:
                opening += decoder.decode(packet)
            except av.InvalidDataError:
                regular = False
    if not regular or len(opening) < OPENING_FRAMES:
        return None
    stamps = np.unique(shown)
    if (
        len(stamps) < len(shown)
        or any(stamps[0] <= stamp <= stamps[-1] for stamp in hidden)  # a cut in the middle
        or (reorders and np.array_equal(stamps, shown))  # stamped in the order of decoding
        or [frame.pts for frame in opening] != stamps[: len(opening)].tolist()
        or any(frame.interlaced_frame for frame in opening)
    ):
        return None
    return Timeline(opening[0], len(stamps), stamps, _starts(stamps, keys))


def from_decoding(source: BlockReader, limit: int | None) -> Timeline:
    """Decodes up to `limit` frames, and allows seeking only if it gives the same pixels again."""
    first = None
    stamped, keys, checksums = array("q"), array("q"), array("L")
    with open_track(source) as track:
        for frame in islice(track.frames(), limit):
            first = first or frame
            check_size(source, frame.width, frame.height)
            checksums.append(checksum(frame))
            if frame.pts is not None:
                stamped.append(frame.pts)
                if frame.key_frame:
                    keys.append(frame.pts)
    if first is None:
        raise BrokenVideo(source.file, "undecodable")
    count, stamps = len(checksums), np.asarray(stamped, np.int64)
    if (
        count == limit
        or len(np.unique(stamps)) < count
        or np.abs(stamps.argsort() - np.arange(count)).max() > MAX_REORDER
    ):
        return Timeline(first, count)
    for starts in (_starts(stamps, keys), np.zeros(1, np.int64)):
        if _seeks_exactly(source, stamps, starts, checksums):
            return Timeline(first, count, stamps, starts)
    return Timeline(first, count, stamps)


def _starts(stamps: Integers, keys: "array[int]") -> Integers:
    return np.union1d([0], np.flatnonzero(np.isin(stamps, keys))).astype(np.int64)


def _seeks_exactly(
    source: BlockReader, stamps: Integers, starts: Integers, checksums: "array[int]"
) -> bool:
    runs = plan_runs(stamps, starts, np.arange(len(stamps)))
    try:
        # Backwards, so that no run profits from what the decoder learnt earlier in the file.
        for part in filter(None, (runs[:1], runs[:0:-1])):
            with open_track(source, quick=True) as track:
                if any(checksum(frame) != checksums[i] for i, frame in decode_runs(track, part)):
                    return False
    except Inexact:
        return False
    return True
