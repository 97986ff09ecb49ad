"""Opens a file with FFmpeg, which may read that file and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from csj_ray.storage import Location
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.decoding.structure import indexed_layout
from csj_ray.video.formats import FORMATS
from csj_ray.video.records import BrokenVideo

MAX_SIDE = 8192  # pixels
MAX_PIXELS = str((MAX_SIDE + 64) ** 2)  # decoders count their padding

type Packet = av.Packet[av.VideoStream]

_OPTIONS = {
    "format_whitelist": FORMATS,
    "protocol_whitelist": "none",
    "max_pixels": MAX_PIXELS,
}
_QUICK = {"codec_whitelist": "none", "probesize": "32"}
_DEFAULT_PIXELS = 5_000_000  # what the mark "default" is worth against another stream's size
# These hide their errors, and do not mark the frames, unless they are told to fail.
_SILENT = ("libdav1d", "mjpeg")


@dataclass(frozen=True)
class Track:
    """The video stream of an open file."""

    source: BlockReader
    container: InputContainer
    stream: av.VideoStream

    @property
    def number(self) -> int:
        return _moving(self.container).index(self.stream)

    @property
    def format(self) -> str:
        return self.container.format.name.partition(",")[0]

    @property
    def is_stamped_in_order(self) -> bool:
        """Whether packets are stamped in the order of decoding, and `pts` is FFmpeg's guess."""
        return self.format in ("avi", "asf")

    @property
    def is_compressed(self) -> bool:
        """Whether a packet of nothing but zeros cannot be a picture."""
        codec = self.stream.codec_context.codec
        return codec.lossy or codec.name in ("ffv1", "png")

    def packets(self) -> Iterator[Packet]:
        """Packets from the current position on, each with a `pts` that names it and its frame."""
        stamped_in_order = self.is_stamped_in_order
        for packet in self.container.demux(self.stream):
            self.source.check()
            if packet.size:
                if stamped_in_order:
                    packet.pts = packet.dts
                yield packet


@contextmanager
def open_track(source: BlockReader, number: int | None, quick: bool = False) -> Iterator[Track]:
    """Opens the file at its start. FFmpeg's errors inside the block become `BrokenVideo`.

    `number` counts the video streams; None chooses one.
    A `quick` opening trusts the header, where FFmpeg would decode some frames to fill it in.
    """
    layout = indexed_layout(source) if quick else None
    options = _OPTIONS | _QUICK if layout else _OPTIONS
    source.seek(0)
    problem = "not a video"
    try:
        with av.open(source, "r", layout, options) as container:
            problem = "undecodable"
            yield Track(source, container, _video_stream(source, container, number))
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        raise BrokenVideo(source.file, problem) from error
    finally:
        source.check()


def check_size(file: Location, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise BrokenVideo(file, f"{width} x {height} is past the limit of {MAX_SIDE} a side")


def _moving(container: InputContainer) -> list[av.VideoStream]:
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]


def _merit(stream: av.VideoStream) -> tuple[bool, bool, int]:
    """As the ffmpeg program ranks streams, but that a still picture yields to a moving one."""
    decoder = stream.codec_context
    area = decoder.width * decoder.height if decoder else 0
    is_default = bool(stream.disposition & Disposition.default)
    has_pictures = bool(area and decoder.pix_fmt)  # the format is learnt from a packet
    return has_pictures, stream.frames != 1, area + _DEFAULT_PIXELS * is_default


def _video_stream(
    source: BlockReader, container: InputContainer, number: int | None
) -> av.VideoStream:
    moving = _moving(container)
    if len(moving) <= (number or 0):
        raise BrokenVideo(source.file, "audio only" if container.streams.audio else "not a video")
    stream = max(moving, key=_merit) if number is None else moving[number]
    if not stream.codec_context:
        raise BrokenVideo(source.file, "unsupported codec")
    check_size(source.file, stream.codec_context.width, stream.codec_context.height)
    for other in container.streams:
        if other is not stream:
            other.discard = Discard.all
    decoder = stream.codec_context
    decoder.thread_count = 1  # workers run side by side, one to a core
    decoder.options = {"max_pixels": MAX_PIXELS}
    if decoder.name in _SILENT:
        decoder.options["err_detect"] = "explode"
    return stream
