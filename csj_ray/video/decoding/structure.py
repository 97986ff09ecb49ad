"""The outer structure of video files."""

import struct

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
    checks = {"mov": _mp4_is_truncated, "avi": _avi_is_truncated, "matroska": _mkv_is_truncated}
    if layout := indexed_layout(source):
        return checks[layout](source)
    head = source.read_at(0, 4096)
    if head.startswith(_ASF) and (at := head.find(_ASF_PROPERTIES)) >= 0:
        return int.from_bytes(head[at + 40 : at + 48], "little") > source.size
    if head.startswith(b"FLV") and (at := head.find(b"filesize\0", 0, -17)) >= 0:
        return bool(struct.unpack_from(">d", head, at + 9)[0] > source.size)
    return False


def _mp4_is_truncated(source: BlockReader) -> bool:
    offset = 0
    while len(header := source.read_at(offset, 16)) >= 8:
        size = int.from_bytes(header[:4])
        if size == 1:
            size = int.from_bytes(header[8:])
        if size < 8:  # the box runs to the end of the file
            break
        offset += size
        if offset > source.size:
            return header[4:8] in (b"mdat", b"moov", b"moof")  # phones append data of their own
    return False


def _avi_is_truncated(source: BlockReader) -> bool:
    offset = 0
    while (header := source.read_at(offset, 8))[:4] == b"RIFF":  # one to each gigabyte
        size = int.from_bytes(header[4:], "little")
        if size == 0xFFFFFFFF:  # written to a pipe
            break
        if offset + 8 + size > source.size:
            return True
        offset += 8 + size + size % 2
    return False


def _mkv_is_truncated(source: BlockReader) -> bool:
    offset = 0
    for _ in ("header", "segment"):
        field = source.read_at(offset + 4, 8)
        if not field:
            return True
        length = 9 - field[0].bit_length()
        unknown = (1 << 7 * length) - 1  # what a live recording declares
        size = int.from_bytes(field[:length]) & unknown
        if size == unknown:
            return False
        offset += 4 + length + size
    return offset > source.size
