"""Downloads that were given their full size at the start, and never finished."""

import re

from csj_ray.video.decoding.container import Track
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.decoding.structure import asf_packet_bytes, declared_end, mp4_boxes

REASON = "zero-filled tail"
LEAST_BYTES = 256  # fewer zeros may be the last fields of a header or an index
STREAM_BYTES = 4096  # a stream may be padded to a whole sector or page

_STEP = 1 << 16
_PADDING = re.compile(rb"(?s)(free|skip|JUNK.{0,4})\Z")


def zeros_from(source: BlockReader) -> int | None:
    """Where the zeros at the end of the file begin, if there are enough to wonder at."""
    end = source.size
    while end:
        start = max(end - _STEP, 0)
        end = start + len(source.read_at(start, end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if source.size - end >= LEAST_BYTES else None


def is_unfinished(track: Track, start: int) -> bool:
    """Whether the zeros from `start` on lie where the format has data, and not padding."""
    source = track.source
    before = source.read_at(max(start - 9, 0), min(start, 9))
    if _PADDING.search(before) or (
        track.format == "matroska" and _is_void(before, source.size - start)
    ):
        return False
    if track.format == "mov":
        # One packet of zeros is damage. Zeros beyond the packets may be silence, or a trailer.
        entries = track.stream.index_entries
        has_lost = len(entries) > 1 and entries[-2].pos >= start and track.is_compressed
        return has_lost or _ends_between_fragments(source, start)
    if (end := declared_end(source)) is not None:
        return end - start >= max(LEAST_BYTES, _packet_bytes(track))
    least = max(min(STREAM_BYTES, source.size // 10), _packet_bytes(track))
    return source.size - start >= least


def _is_void(before: bytes, zeros: int) -> bool:
    """Whether these bytes end with Matroska's header for so much padding."""
    for length in range(1, 9):
        header = b"\xec" + (zeros % (1 << 7 * length) | 1 << 7 * length).to_bytes(length)
        if before.endswith(header):
            return True
    return False


def _packet_bytes(track: Track) -> int:
    """The most zeros that the last packet may end with."""
    decoder = track.stream.codec_context
    if not track.is_compressed:
        return 8 * decoder.width * decoder.height if decoder.name == "rawvideo" else 0
    return asf_packet_bytes(track.source)


def _ends_between_fragments(source: BlockReader, start: int) -> bool:
    """Whether a fragmented MP4 has zeros where the header of another fragment should be."""
    found = list(mp4_boxes(source))
    return any(kind == b"moof" for kind, _ in found) and (
        found[-1][0] in (b"moof", b"mdat") and start <= found[-1][1] <= source.size - LEAST_BYTES
    )
