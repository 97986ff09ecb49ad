"""The outer structure of video files."""

import struct
from collections.abc import Iterator

from csj_ray.video.decoding.reading import BlockReader

_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_MATROSKA = bytes.fromhex("1a45dfa3")
_ASF = bytes.fromhex("3026b2758e66cf11")
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def indexed_layout(source: BlockReader) -> str | None:
    """FFmpeg's name for the file's format, if it is one of those with an index of keyframes."""
    head = source.read_at(0, 12)
    if head[4:8] in _FIRST_BOXES:
        return "mov"
    if head[:4] == b"RIFF" and head[8:] == b"AVI ":
        return "avi"
    return "matroska" if head[:4] == _MATROSKA else None


def is_truncated(source: BlockReader) -> bool:
    """Goes by declared byte counts, since frame counts and durations are often wrong."""
    if indexed_layout(source) == "mov":
        ours = (b"mdat", b"moov", b"moof")  # phones append data of their own
        return any(end > source.size and kind in ours for kind, end in mp4_boxes(source))
    return (declared_end(source) or 0) > source.size


def declared_end(source: BlockReader) -> int | None:
    """The size that a file other than an MP4 says it has, if it says."""
    layout = indexed_layout(source)
    if layout in ("avi", "matroska"):
        return _avi_end(source) if layout == "avi" else _matroska_end(source)
    if properties := _asf_properties(source):
        return int.from_bytes(properties[40:48], "little") or None
    head = source.read_at(0, 4096)
    if head.startswith(b"FLV") and (at := head.find(b"filesize\0", 0, -17)) >= 0:
        size = struct.unpack_from(">d", head, at + 9)[0]
        return int(size) if 0 < size < 2**63 else None
    return None


def asf_packet_bytes(source: BlockReader) -> int:
    """The size to which the file's last packet is padded; 0 if it does not end with one."""
    if not (properties := _asf_properties(source)):
        return 0
    start = int.from_bytes(source.read_at(16, 8), "little")
    size = int.from_bytes(source.read_at(start + 16, 8), "little")  # of all the packets
    has_index = size and start + size < (declared_end(source) or 0)
    return 0 if has_index else int.from_bytes(properties[96:100], "little")


def mp4_boxes(source: BlockReader) -> Iterator[tuple[bytes, int]]:
    """The kind and the end of each outermost box."""
    offset = 0
    while len(header := source.read_at(offset, 16)) >= 8:
        size = int.from_bytes(header[:4])
        if size == 1:
            size = int.from_bytes(header[8:])
        if size < 8:  # the box runs to the end of the file
            break
        offset += size
        yield header[4:8], offset


def _asf_properties(source: BlockReader) -> bytes:
    head = source.read_at(0, 4096)
    at = head.find(_ASF_PROPERTIES) if head.startswith(_ASF) else -1
    return head[at : at + 104] if at >= 0 else b""


def _avi_end(source: BlockReader) -> int | None:
    offset = end = 0
    while (header := source.read_at(offset, 8))[:4] == b"RIFF":  # one to each gigabyte
        size = int.from_bytes(header[4:], "little")
        if size in (0, 0xFFFFFFFF):  # written to a pipe
            return None
        end = offset + 8 + size
        offset = end + size % 2
    return end


def _matroska_end(source: BlockReader) -> int | None:
    offset = 0
    for _ in ("header", "segment"):
        field = source.read_at(offset + 4, 8)
        if not field:
            return offset + 5
        length = 9 - field[0].bit_length()
        unknown = (1 << 7 * length) - 1  # what a live recording declares
        size = int.from_bytes(field[:length]) & unknown
        if size == unknown:
            return None
        offset += 4 + length + size
    return offset
