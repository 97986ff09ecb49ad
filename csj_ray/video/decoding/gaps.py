"""Packets that are gone without a trace, because what was damaged is the container around them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
from av.stream import Discard

from csj_ray.video.decoding.container import Packet, Track, open_track
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.records import Integers, Mask

OVERHEAD_BYTES = 48  # the most that these formats put before a packet, with a cluster's header
NEAR = 8  # frames; a gap in time lies this near to the place where packets went missing
LONGEST_GAP = 3000  # frames; a longer one is a pause, or a jump of the clock

_RESUMING = ("matroska", "flv", "nut")  # FFmpeg goes on at the next header that it recognises


@dataclass
class Survey:
    """What a first pass over a stream's packets has shown."""

    format: str
    stream: int
    is_flagged: bool = False  # whether FFmpeg, or the file's index, hints at missing packets

    def lost_among(self, source: BlockReader, stamps: Integers) -> tuple[Mask, list[int]]:
        """Which frames refer to missing packets, and the stamp of the packet after each gap."""
        pauses = (times := np.sort(stamps))[missing_before(times) > 0]
        lost, resumed, is_lost, key = list[int](), list[int](), False, 0
        before = list[int]()
        if self.is_flagged or (self.format in _RESUMING and len(pauses)):
            shown = {stamp: number for number, stamp in enumerate(stamps.tolist())}
            with open_track(source, self.stream) as track:
                for packet, follows_gap in _packets(track, pauses):
                    if (stamp := packet.pts) is None:
                        continue
                    if follows_gap:
                        resumed.append(stamp)
                        lost += before  # the damage may well have begun inside it
                    before = [stamp]
                    if packet.is_keyframe:  # frames that are shown before it refer further back
                        key = shown.get(stamp, 0) if is_lost or follows_gap else 0
                    is_lost = (is_lost or follows_gap) and not packet.is_keyframe
                    if is_lost or shown.get(stamp, key) < key:
                        lost.append(stamp)
        return np.isin(stamps, lost), resumed


def missing_before(stamps: Integers) -> Integers:
    """How many frames would fit before each of these, at their usual rate."""
    steps = np.diff(stamps, prepend=stamps[:1])
    usual = max(float(np.median(steps[1:])), 1) if len(steps) > 1 else 1
    return np.maximum(np.round(steps / usual).astype(np.int64) - 1, 0)


def filled(stamps: Integers, is_lost: Mask, resumed: list[int]) -> tuple[Integers, Mask]:
    """With a lost frame for each that is missing, so that the later ones keep their numbers."""
    if not resumed or (np.diff(stamps) <= 0).any():
        return stamps, is_lost
    missing, is_near = missing_before(stamps), np.zeros(len(stamps), bool)
    for place in np.searchsorted(stamps, resumed).tolist():
        is_near[max(place - NEAR, 0) : place + NEAR] = True
    missing[~is_near | (missing > LONGEST_GAP)] = 0
    numbers = np.arange(len(stamps)) + missing.cumsum()
    every = np.interp(np.arange(numbers[-1] + 1), numbers, stamps).round().astype(np.int64)
    lost = np.ones(len(every), bool)
    every[numbers], lost[numbers] = stamps, is_lost
    return every, lost


def _packets(track: Track, pauses: Integers) -> Iterator[tuple[Packet, bool]]:
    """Each video packet, and whether some are missing before it."""
    if track.format == "avi":
        return _against_index(track)
    return _with_holes(track, pauses) if track.format in _RESUMING else _with_flags(track)


def _against_index(track: Track) -> Iterator[tuple[Packet, bool]]:
    places = np.array([entry.pos for entry in track.stream.index_entries], np.int64)
    before = 0
    for packet in track.packets():
        reached = int(np.searchsorted(places, packet.pos or 0, "right"))
        yield packet, reached > before + 1
        before = reached


def _with_flags(track: Track) -> Iterator[tuple[Packet, bool]]:
    """A transport stream counts its pieces. Before a keyframe, a jump is where two were joined."""
    # There, FFmpeg flags the packet before the one that lacks a piece.
    flags = deque([False] * (2 if track.format == "mpegts" else 1))
    for packet in track.packets():
        flags.append(packet.is_corrupt)
        yield packet, flags.popleft() and not packet.is_keyframe


def _with_holes(track: Track, pauses: Integers) -> Iterator[tuple[Packet, bool]]:
    """Bytes that are in no packet of any stream, where the video's times also have a gap."""
    for stream in track.container.streams:
        stream.discard = Discard.default
    end, unused, latest = None, 0, None
    for packet in track.container.demux():
        if not packet.size or packet.pos is None:
            continue
        unused = max(unused, 0 if end is None else packet.pos - end)
        extra = sum(side.data_size for side in packet.iter_sidedata())
        end = max(end or 0, packet.pos) + packet.size + extra
        if packet.stream_index == track.stream.index and packet.pts is not None:
            ours = cast(Packet, packet)
            yield ours, unused > OVERHEAD_BYTES and _is_near(pauses, latest, ours)
            unused, latest = 0, packet.pts


def _is_near(pauses: Integers, latest: int | None, packet: Packet) -> bool:
    if latest is None or packet.pts is None:
        return False
    margin = NEAR * (packet.duration or 0)
    low, high = min(latest, packet.pts) - margin, max(latest, packet.pts) + margin
    return bool(((low < pauses) & (pauses <= high)).any())
