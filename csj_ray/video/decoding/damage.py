"""Decodes past damage, and tells the frames that it may have reached from those that are sound.

A decoder paints over a damaged picture, and gives the pictures that are predicted from it without
a word. So each is held to be lost, up to the next keyframe, unless nothing can refer to it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av
from av.video.frame import PictureType

from csj_ray.video.decoding import nal
from csj_ray.video.decoding.container import Packet, Track

MOST_HELD = 16  # frames; no picture is shown further ahead of one that it refers to

_UNSTAMPED = -(1 << 62)  # and up: stands in for a timestamp, to match a frame with its packet
_DISPOSABLE_B = ("mpeg1video", "mpeg2video", "mpeg4", "vc1", "wmv3")
_RUN = bytes(4)
_PICTURE_START = b"\0\0\1\0"
_B, _I = int(PictureType.B), int(PictureType.I)


class Shown(NamedTuple):
    stamp: int | None
    frame: av.VideoFrame | None  # None if it is lost


def straight(track: Track) -> Iterator[Shown]:
    """The decode from the start of the file, which defines what frame i is."""
    return shown_frames(track, track.packets(), inspect=True)


def shown_frames(track: Track, packets: Iterable[Packet], inspect: bool) -> Iterator[Shown]:
    """With `inspect`, it also looks in the packets for damage that a decoder may overlook."""
    judge = _Judge(track, inspect)
    for packet in packets:
        yield from judge.send(packet, inspect and is_overwritten(track, packet))
    yield from judge.finish()


def is_overwritten(track: Track, packet: Packet) -> bool:
    data, decoder = bytes(packet), track.stream.codec_context
    if not data.lstrip(b"\0"):
        return len(data) > 4 and track.is_compressed
    codec = decoder.name
    if (
        data.endswith(_RUN)
        and track.format == "mov"
        and not decoder.codec.intra_only
        and track.source.read_at((packet.pos or 0) + len(data), len(_RUN)) == _RUN
    ):
        return True  # padding would end with the packet
    return codec in nal.CODECS and nal.has_zeroed_slice(data, codec, decoder.extradata or b"")


class _Judge:
    """Packets are known by their place in the order of decoding."""

    def __init__(self, track: Track, inspect: bool) -> None:
        self.decoder = track.stream.codec_context
        self.is_timed = not track.is_stamped_in_order  # whether stamps give the order of showing
        # Elsewhere, damage may have swallowed the next picture as well.
        self.is_framed = track.format in ("mov", "matroska", "avi", "flv")
        self.codec = self.decoder.name
        self.is_numbered = inspect and self.codec in ("mpeg1video", "mpeg2video")
        self.number = 0  # that the last picture gave itself
        self.sent = 0
        self.key: int | None = None  # the stamp of the last packet that claimed to be a keyframe
        self.last: int | None = None  # the stamp of the frame that came last
        self.waiting: dict[int, tuple[int, Packet]] = {}  # by stamp: those with no frame yet
        self.held: list[tuple[int, int, av.VideoFrame | None]] = []  # place, stamp and frame
        self.damaged: set[int] = set()  # since the last keyframe
        self.spreading: set[int] = set()  # those of them that later pictures may refer to
        # HEVC's decoder drops a bad picture without a word, and then those that refer to it.
        self.promised: set[int] = set()
        self.refreshed = 0  # the place at which a gradual refresh last began

    def send(self, packet: Packet, is_damaged: bool) -> list[Shown]:
        self.sent += 1
        if (stamp := packet.pts) is None:
            stamp = packet.pts = _UNSTAMPED + self.sent
            self.is_timed = False
        self.waiting[stamp] = self.sent, packet
        if packet.is_keyframe:
            self.key = stamp
        elif self.codec == "hevc" and self.key is not None and stamp > self.key:
            self.promised.add(self.sent)
        try:
            frames = self.decoder.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            # A recording may begin between two keyframes, but not with nonsense.
            has_begun = self.last is not None or self.key is not None
            frames, is_damaged = [], is_damaged or has_begun or self._is_nonsense(packet)
        if is_damaged:
            self._blame(self.sent, packet)
        return [shown for frame in frames for shown in self._show(frame)]

    def finish(self) -> list[Shown]:
        try:
            frames = self.decoder.decode(None)
        except av.InvalidDataError:
            frames = []
            self._blame(self.sent, None)
        found = [shown for frame in frames for shown in self._show(frame)]
        self._hold_lost(-_UNSTAMPED, self.sent + 1)
        return found + self._release()

    def _is_nonsense(self, packet: Packet) -> bool:
        setup = self.decoder.extradata or b""
        is_counted = self.codec in nal.CODECS and nal.has_lengths(self.codec, setup)
        return is_counted and not nal.is_whole(bytes(packet))

    def _show(self, frame: av.VideoFrame) -> list[Shown]:
        stamp = _UNSTAMPED if frame.pts is None else frame.pts
        place, packet = self.waiting.pop(stamp, None) or (self.sent, None)
        self.promised.discard(place)
        kind, is_key = frame.pict_type, frame.key_frame
        if is_key and packet and self.codec == "libdav1d":
            is_key = packet.is_keyframe  # in place of a lost picture, it may show an old keyframe
        if self.is_numbered and packet and self._follows_gap(packet) and not is_key:
            self._blame(place, packet)
        if frame.is_corrupt:
            self._blame(place, packet, kind == _B and self.codec in _DISPOSABLE_B)
        if self.last is not None and stamp < self.last and not is_key:
            self.is_timed = False
        if (self.damaged or self.promised) and (is_key or self.is_timed):
            self._hold_lost(stamp, place)
        self.last, found = stamp, []
        if is_key:
            found = self._release()
            # A predicted "keyframe" only begins a refresh, which is complete by the next one.
            is_gradual = kind != _I and self.codec == "h264"
            self._forget_before(self.refreshed if is_gradual else None, place)
            self.refreshed = place
        # Without true times, a lost packet may belong before any frame that comes after it is sent.
        self.held.append(
            (place if self.is_timed or place in self.damaged else self.sent, stamp, frame)
        )
        # A B-frame comes before the later pictures that it refers to, and before their verdicts.
        if kind != _B or not self.decoder.has_b_frames or len(self.held) > MOST_HELD:
            found += self._release()
        return found

    def _follows_gap(self, packet: Packet) -> bool:
        """MPEG-1 and -2 number their pictures in the order of showing, from 0 in each GOP."""
        header = bytes(packet).partition(_PICTURE_START)[2][:2]
        before, self.number = self.number, int.from_bytes(header) >> 6
        return self.number not in (0, before + 1)

    def _blame(self, place: int, packet: Packet | None, is_disposable: bool = False) -> None:
        self.damaged.add(place)
        codec, setup = self.codec, self.decoder.extradata or b""
        if packet and self.is_timed and codec in nal.CODECS:
            is_disposable = nal.is_disposable(bytes(packet), codec, setup)
        if not (is_disposable and self.is_framed):
            self.spreading.add(place)

    def _hold_lost(self, stamp: int, place: int) -> None:
        """Keeps the numbers of the frames that never came, and were due before this one."""
        first = min(self.damaged or self.promised, default=self.sent + 1)
        for its_stamp, (its_place, packet) in sorted(self.waiting.items()):
            if not self.damaged and not (self.is_timed and its_place in self.promised):
                continue
            if self.is_timed:
                is_due = its_stamp < stamp and (self.last is None or self.last < its_stamp)
            else:
                is_due = first <= its_place < place
            if is_due and not packet.is_discard and (self.last is not None or its_place >= first):
                self.held.append((its_place, its_stamp, None))
                self.promised.discard(its_place)
                del self.waiting[its_stamp]

    def _forget_before(self, refreshed: int | None, key: int) -> None:
        """No frame after a keyframe refers to one that is shown before it."""
        self.waiting = {stamp: its for stamp, its in self.waiting.items() if its[0] > key}
        if self.damaged:
            ahead = {key, *(place for place, _ in self.waiting.values())}
            ahead |= set() if refreshed is None else {p for p in self.damaged if p >= refreshed}
            self.damaged &= ahead
            self.spreading &= ahead

    def _release(self) -> list[Shown]:
        held, self.held = self.held, []
        first = min(self.spreading, default=self.sent + 1)
        return [
            Shown(
                stamp if stamp > _UNSTAMPED // 2 else None,
                None if place >= first or place in self.damaged else frame,
            )
            for place, stamp, frame in held
        ]
