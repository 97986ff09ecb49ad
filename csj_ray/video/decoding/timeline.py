"""Which frames a file holds, and where decoding can start."""

from array import array
from dataclasses import dataclass, replace
from itertools import islice

import av
import numpy as np

from csj_ray.storage import Location
from csj_ray.video.decoding import gaps, nal
from csj_ray.video.decoding.container import Track, check_size, open_track
from csj_ray.video.decoding.damage import is_overwritten, straight
from csj_ray.video.decoding.pixels import checksum
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.decoding.seeking import Inexact, Run, decode_runs, plan_runs
from csj_ray.video.records import BrokenVideo, Integers, Mask

MAX_FRAMES = 3_000_000
MAX_REORDER = 32  # frames; timestamps further out of order than this have jumped
OPENING_FRAMES = 3  # decoded to confirm what the packets say

_LOST = -1  # in place of a checksum


@dataclass(frozen=True)
class Timeline:
    first: av.VideoFrame
    is_lost: Mask  # to damage, for each frame
    stamps: Integers | None = None  # of each frame, in the order of a straight decode
    starts: Integers | None = None


def check_length(file: Location, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise BrokenVideo(file, f"past the limit of {MAX_FRAMES:,} frames")


def timeline_of(track: Track, limit: int | None, thorough: bool) -> Timeline:
    """Of a track that has just been opened. With `thorough`, every frame is decoded."""
    survey = gaps.Survey(track.format, track.number)
    return _from_packets(track, survey, thorough) or _from_decoding(track.source, survey, limit)


def _from_packets(track: Track, survey: gaps.Survey, thorough: bool) -> Timeline | None:
    """The timeline of regular H.264 or HEVC, where each packet is a frame. Otherwise None."""
    decoder = track.stream.codec_context
    setup = decoder.extradata or b""
    regular = (
        track.format in ("mov", "matroska")
        and decoder.name in nal.CODECS
        and "420" in (decoder.pix_fmt or "")  # 4:4:4 may need a note in the first packet
        and decoder.field_order <= 1  # not interlaced
        and nal.has_lengths(decoder.name, setup)
    )
    reorders = decoder.has_b_frames
    shown, hidden, keys, suspects = array("q"), array("q"), array("q"), array("q")
    indexed, count = len(track.stream.index_entries), 0
    opening: list[av.VideoFrame] = []
    for count, packet in enumerate(track.packets(), 1):
        check_length(track.source.file, count)
        if packet.is_corrupt and packet.pos and packet.pos + packet.size >= track.source.size:
            raise BrokenVideo(track.source.file, "truncated")
        survey.is_flagged |= packet.is_corrupt
        if not regular or packet.pts is None:
            regular = False
            continue
        if not nal.is_plain(packet, decoder.name, setup, count == 1):
            regular = not nal.is_whole(bytes(packet))
            suspects.append(packet.pts)
        elif is_overwritten(track, packet):
            suspects.append(packet.pts)
        (hidden if packet.is_discard else shown).append(packet.pts)
        if packet.is_keyframe:
            keys.append(packet.pts)
        if len(opening) < OPENING_FRAMES:
            try:
                opening += decoder.decode(packet)
            except av.InvalidDataError:
                regular = False
    survey.is_flagged |= track.format == "avi" and count < indexed
    if not regular or len(opening) < OPENING_FRAMES:
        return None
    stamps = np.unique(shown)
    if (
        len(stamps) < len(shown)
        or any(stamps[0] <= stamp <= stamps[-1] for stamp in hidden)  # a cut in the middle
        or (reorders and np.array_equal(stamps, shown))  # stamped in the order of decoding
        or [frame.pts for frame in opening] != stamps[: len(opening)].tolist()
        or any(frame.interlaced_frame or frame.is_corrupt for frame in opening)
    ):
        return None
    starts = _starts(stamps, keys)
    is_lost, resumed = survey.lost_among(track.source, stamps)
    groups = np.searchsorted(starts, np.arange(len(stamps)), "right")
    is_doubted = np.isin(groups, groups[np.isin(stamps, suspects) | thorough]) & ~is_lost
    if is_doubted.any():
        runs = plan_runs(stamps, starts, np.flatnonzero(is_doubted))
        try:
            with open_track(track.source, survey.stream, quick=True) as again:
                for number, frame in decode_runs(again, runs, inspect=True):
                    is_lost[number] = frame is None
        except Inexact:
            return None
    stamps, is_lost = gaps.filled(stamps, is_lost, resumed)
    return Timeline(opening[0], is_lost, stamps, _starts(stamps, keys))


def _from_decoding(source: BlockReader, survey: gaps.Survey, limit: int | None) -> Timeline:
    """Decodes up to `limit` frames, and allows seeking only if it gives the same pixels again."""
    first = None
    stamped, keys, checksums = array("q"), array("q"), array("q")
    with open_track(source, survey.stream) as track:
        is_timed = not track.is_stamped_in_order
        for stamp, frame in islice(straight(track), limit):
            checksums.append(_LOST if frame is None else checksum(frame))
            if stamp is not None:
                stamped.append(stamp)
            if frame is not None:
                first = first or frame
                check_size(source.file, frame.width, frame.height)
                if frame.key_frame and stamp is not None:
                    keys.append(stamp)
    if first is None:
        raise BrokenVideo(source.file, "undecodable")
    count, stamps, sums = len(checksums), np.asarray(stamped, np.int64), np.array(checksums)
    is_lost, resumed = sums == _LOST, list[int]()
    if len(stamps) == count:
        if is_timed and is_lost.any() and _are_usable(stamps[~is_lost]):
            # Frames that were given up for lost may have come out of their turn, or after all.
            order = np.argsort(is_lost, kind="stable")
            order = order[np.unique(stamps[order], return_index=True)[1]]
            if (np.diff(stamps[~is_lost]) < 0).any():
                order.sort()
            stamps, sums, is_lost = stamps[order], sums[order], is_lost[order]
        is_gone, resumed = survey.lost_among(source, stamps)
        is_lost |= is_gone
    if count == limit and (resumed or len(sums) < count):  # only all the times give the numbers
        return _from_decoding(source, survey, None)
    if count == limit or len(stamps) < len(sums) or not _are_usable(stamps):
        return Timeline(first, is_lost)
    sound = dict(zip(stamps[~is_lost].tolist(), sums[~is_lost].tolist(), strict=True))
    stamps, is_lost = gaps.filled(stamps, is_lost, resumed)
    timeline = Timeline(first, is_lost, stamps)
    for starts in (_starts(stamps, keys), np.zeros(1, np.int64)):
        runs = plan_runs(stamps, starts, np.flatnonzero(~is_lost))
        if _seeks_exactly(source, survey.stream, runs, sound, not is_lost.any()):
            return replace(timeline, starts=starts)
    return timeline


def _are_usable(stamps: Integers) -> bool:
    """Whether each names one frame, and none has jumped."""
    disorder = np.abs(stamps.argsort() - np.arange(len(stamps))).max(initial=0)
    return len(np.unique(stamps)) == len(stamps) and bool(disorder <= MAX_REORDER)


def _starts(stamps: Integers, keys: array[int]) -> Integers:
    return np.union1d([0], np.flatnonzero(np.isin(stamps, keys))).astype(np.int64)


def _seeks_exactly(
    source: BlockReader, stream: int, runs: list[Run], checksums: dict[int, int], is_sound: bool
) -> bool:
    """`checksums` are by stamp."""
    try:
        # Backwards, so that no run profits from what the decoder learnt earlier in the file.
        for part in filter(None, (runs[:1], runs[:0:-1])):
            due = (checksums[stamp] for run in part for stamp in run.wanted)
            with open_track(source, stream, quick=True) as track:
                for _, frame in decode_runs(track, part, is_sound=is_sound):
                    if frame is None or checksum(frame) != next(due):
                        return False
    except Inexact:
        return False
    return True
