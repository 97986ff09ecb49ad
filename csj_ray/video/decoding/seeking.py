"""Decodes chosen frames with as little work as gives the same pixels as a straight decode."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from csj_ray.video.decoding import nal
from csj_ray.video.decoding.container import Packet, Track
from csj_ray.video.decoding.damage import shown_frames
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


def decode_runs(
    track: Track, runs: Iterable[Run], inspect: bool = False, is_sound: bool = False
) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """Each wanted frame with its number. A run from the start of the file must come first.

    A frame is None if it is lost to damage, which `inspect` also looks for in the packets.
    If probing found that the file `is_sound`, only damage that it may have missed is sought.
    """
    # Probing decodes every frame of the other codecs.
    is_trusted = is_sound and track.stream.codec_context.name not in nal.CODECS
    try:
        for run in runs:
            packets = _needed_packets(track, run)
            shown = (
                _plainly(track, packets) if is_trusted else shown_frames(track, packets, inspect)
            )
            yield from picked(shown, run)
    except av.FFmpegError as error:
        raise Inexact from error


def _plainly(track: Track, packets: Iterable[Packet]) -> Iterator[tuple[int | None, av.VideoFrame]]:
    decoder = track.stream.codec_context
    for packet in chain(packets, [None]):
        for frame in decoder.decode(packet):
            yield frame.pts, frame


def picked(
    shown: Iterable[tuple[int | None, av.VideoFrame | None]], run: Run
) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """Only damage may make a wanted frame come out of its turn, or not at all. It is then lost."""
    due, numbers = deque(run.wanted.values()), run.wanted
    anchored, is_damaged = run.key is None, False
    for stamp, frame in shown:
        if frame is None:
            anchored, is_damaged = anchored or stamp == run.key, True
            continue
        if stamp == run.key:  # the decoder's word, not the container's
            anchored = frame.key_frame
        if stamp not in numbers:
            continue
        while is_damaged and due and due[0] < numbers[stamp]:
            yield due.popleft(), None
        if anchored and due and due[0] == numbers[stamp]:
            yield due.popleft(), frame
        elif not is_damaged:
            raise Inexact
    if due and not is_damaged:
        raise Inexact
    yield from ((number, None) for number in due)


def _needed_packets(track: Track, run: Run) -> Iterator[Packet]:
    """Before each, tells the decoder whether it may be skipped."""
    decoder = track.stream.codec_context
    skippable = decoder.name in _SKIPPABLE
    setup = decoder.extradata or b""
    # While it may skip, this decoder is also silent about pictures that it fails to decode.
    is_silent = decoder.name == "h264" and nal.has_lengths("h264", setup)
    unsent = set(run.wanted)
    for packet in _packets(track, run):
        stamp = packet.pts
        if skippable:
            is_needed = stamp in unsent or (
                is_silent and not nal.is_disposable(bytes(packet), "h264", setup)
            )
            decoder.skip_frame = "DEFAULT" if is_needed else "NONREF"
        yield packet
        unsent.discard(stamp)
        if not unsent:
            break


def _packets(track: Track, run: Run) -> Iterator[Packet]:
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
