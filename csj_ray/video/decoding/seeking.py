"""Decodes chosen frames with as little work as gives the same pixels as a straight decode."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from csj_ray.video.decoding.container import Track
from csj_ray.video.records import Integers

# In these codecs nothing depends on a frame that FFmpeg calls non-reference. In HEVC it can.
_SKIPPABLE = ("h264", "mpeg4")
# These seek to a keyframe. The rest land somewhere near, so they aim one keyframe early.
_INDEXED = ("mov", "avi", "matroska")


class Inexact(Exception):
    """The shortcut did not go as expected, so only a straight decode can be trusted."""


@dataclass(frozen=True)
class Run:
    """Wanted frames that are decoded from one keyframe."""

    key: int | None  # the keyframe's stamp; None for the start of the file
    earlier: int  # the stamp of the keyframe before it
    wanted: dict[int, int]  # stamp -> frame number, ascending


def plan_runs(stamps: Integers, starts: Integers, wanted: Integers) -> list[Run]:
    """Groups `wanted`, which ascends, by keyframe."""
    keys = stamps[starts].tolist()
    runs: dict[int, Run] = {}
    places = np.searchsorted(starts, wanted, "right") - 1
    for place, stamp, number in zip(
        places.tolist(), stamps[wanted].tolist(), wanted.tolist(), strict=True
    ):
        if place not in runs:
            runs[place] = Run(keys[place] if place else None, keys[max(place - 1, 0)], {})
        runs[place].wanted[stamp] = number
    return list(runs.values())


def decode_runs(track: Track, runs: Iterable[Run]) -> Iterator[tuple[int, av.VideoFrame]]:
    """Each wanted frame with its number. A run from the start of the file must come first."""
    try:
        for run in runs:
            due = iter(run.wanted)
            anchored = run.key is None
            for frame in _decode(track, run):
                if frame.pts == run.key:
                    anchored = frame.key_frame  # the decoder's word, not the container's
                if anchored and frame.is_corrupt:
                    raise Inexact  # how damage is concealed depends on what was decoded before
                if frame.pts in run.wanted:
                    if not anchored or frame.pts != next(due, None):
                        raise Inexact
                    yield run.wanted[frame.pts], frame
            if next(due, None) is not None:
                raise Inexact
    except av.FFmpegError as error:
        raise Inexact from error


def _decode(track: Track, run: Run) -> Iterator[av.VideoFrame]:
    decoder = track.stream.codec_context
    skippable = decoder.name in _SKIPPABLE
    unsent = set(run.wanted)
    for packet in _packets(track, run):
        if skippable:
            decoder.skip_frame = "DEFAULT" if packet.pts in unsent else "NONREF"
        yield from decoder.decode(packet)
        unsent.discard(packet.pts)
        if not unsent:
            break
    yield from decoder.decode(None)


def _packets(track: Track, run: Run) -> Iterator["av.Packet[av.VideoStream]"]:
    """Packets from the run's keyframe on, one to a frame."""
    if run.key is not None:
        aim = run.key if track.format in _INDEXED else run.earlier
        track.container.seek(aim, stream=track.stream)
    packets = track.packets()
    if run.key is not None:
        packets = dropwhile(lambda packet: packet.pts != run.key, packets)
    if track.stream.codec_context.name != "mpeg4":
        return packets
    # DivX and Xvid put a B-frame in the packet of the frame before, where it cannot be skipped.
    unpacker = BitStreamFilterContext("mpeg4_unpack_bframes", track.stream)
    return chain.from_iterable(map(unpacker.filter, packets))  # type: ignore[arg-type]
