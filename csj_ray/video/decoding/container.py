"""Opens a file with FFmpeg, which may read that file and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.decoding.structure import indexed_layout
from csj_ray.video.records import BrokenVideo

MAX_SIDE = 8192  # pixels

# Self-contained formats only: playlists and scripts name other files. The last four hold sound,
# and are here so that they can be reported as such.
_FORMATS = (
    "mov,avi,matroska,mpegts,mpeg,flv,asf,ogg,mxf,dv,rm,nut,ivf,gif,yuv4mpegpipe,"
    "h264,hevc,m4v,mpegvideo,mp3,wav,flac,aac"
)
_OPTIONS = {
    "format_whitelist": _FORMATS,
    "protocol_whitelist": "none",
    "max_pixels": str((MAX_SIDE + 64) ** 2),  # decoders count their padding
}
_QUICK = {"codec_whitelist": "none", "probesize": "32"}


@dataclass(frozen=True)
class Track:
    """The video stream of an open file."""

    source: BlockReader
    container: InputContainer
    stream: av.VideoStream

    @property
    def format(self) -> str:
        return self.container.format.name.partition(",")[0]

    def packets(self) -> Iterator["av.Packet[av.VideoStream]"]:
        """Packets from the current position on, each with a `pts` that names it and its frame."""
        stamped_in_order = self.format in ("avi", "asf")  # their `pts` is only FFmpeg's guess
        for packet in self.container.demux(self.stream):
            self.source.check()
            if packet.size:
                if stamped_in_order:
                    packet.pts = packet.dts
                yield packet

    def frames(self) -> Iterator[av.VideoFrame]:
        """The straight decode, which defines what frame i is."""
        started = False
        for packet in self.packets():
            try:
                frames = self.stream.decode(packet)
            except av.InvalidDataError:
                if started:
                    raise
                continue  # a recording may begin between two keyframes
            started = started or bool(frames)
            yield from frames
        yield from self.stream.decode(None)


@contextmanager
def open_track(source: BlockReader, quick: bool = False) -> Iterator[Track]:
    """Opens the file at its start. FFmpeg's errors inside the block become `BrokenVideo`.

    A `quick` opening trusts the header, where FFmpeg would decode some frames to fill it in.
    """
    layout = indexed_layout(source) if quick else None
    options = _OPTIONS | _QUICK if layout else _OPTIONS
    source.seek(0)
    problem = "not a video"
    try:
        with av.open(source, "r", layout, options) as container:
            problem = "undecodable"
            yield Track(source, container, _video_stream(source, container))
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        raise BrokenVideo(source.file, problem) from error
    finally:
        source.check()


def check_size(source: BlockReader, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise BrokenVideo(source.file, f"{width} x {height} is past the limit of {MAX_SIDE} a side")


def _video_stream(source: BlockReader, container: InputContainer) -> av.VideoStream:
    moving = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not moving:
        raise BrokenVideo(source.file, "audio only" if container.streams.audio else "not a video")
    stream = moving[0]
    if not stream.codec_context:
        raise BrokenVideo(source.file, "unsupported codec")
    check_size(source, stream.codec_context.width, stream.codec_context.height)
    for other in container.streams:
        if other is not stream:
            other.discard = Discard.all
    stream.codec_context.thread_count = 1  # workers run side by side, one to a core
    stream.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
    return stream
