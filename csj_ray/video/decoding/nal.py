"""What can be told of an H.264 or HEVC packet from the headers of its NAL units."""

from collections.abc import Iterator

import av

CODECS = ("h264", "hevc")

_IDR = {"h264": (5,), "hevc": (19, 20)}  # pictures that reset the decoder
_START_CODE = b"\0\0\1"
_ZEROS = bytes(16)  # no unit may hold three in a row; more are quicker to look for


def has_lengths(codec: str, setup: bytes) -> bool:
    """Whether each unit follows its length in four bytes, as is usual in MP4 and Matroska."""
    at = 4 if codec == "h264" else 21
    return setup[:1] == b"\1" and len(setup) > at and setup[at] & 3 == 3


def is_plain(packet: av.Packet[av.VideoStream], codec: str, setup: bytes, first: bool) -> bool:
    """Whether the packet is one whole picture, with no parameters other than those in `setup`.

    A later keyframe must also reset the decoder. One that does not (an open GOP) may be a splice,
    after which a straight decode drops or reorders frames.
    """
    if packet.has_sidedata("new_extradata"):
        return False
    data = memoryview(packet)
    offset = pictures = 0
    while offset + 5 <= len(data):
        size = int.from_bytes(data[offset : offset + 4])
        unit = data[offset + 4 : offset + 4 + size]
        offset += 4 + size
        if not unit:
            return False
        if codec == "h264":
            kind, header = unit[0] & 31, 1
            is_slice, is_setup = kind in (1, 5), kind in (7, 8)
        else:
            kind, header = unit[0] >> 1 & 63, 2
            is_slice, is_setup = kind < 22, kind in (32, 33, 34)
        if is_setup and bytes(unit) not in setup:
            return False
        if is_slice and len(unit) > header:
            if packet.is_keyframe and not first and kind not in _IDR[codec]:
                return False
            pictures += unit[header] >> 7  # set in a picture's first slice
    return offset == len(data) and pictures == 1


def is_whole(data: bytes) -> bool:
    """Whether the lengths of the units add up to the packet's."""
    offset = 0
    while size := int.from_bytes(data[offset : offset + 4]):
        offset += 4 + size
    return offset == len(data)


def has_zeroed_slice(data: bytes, codec: str, setup: bytes) -> bool:
    if _ZEROS not in data:
        return False
    slices = (unit for unit in _units(data, codec, setup) if _is_slice(unit, codec))
    return any(_ZEROS in unit.rstrip(b"\0") for unit in slices)  # the end may be padding


def is_disposable(data: bytes, codec: str, setup: bytes) -> bool:
    """Whether the packet says that no other picture refers to its own."""
    slices = [unit for unit in _units(data, codec, setup) if _is_slice(unit, codec)]
    if codec == "h264":
        return bool(slices) and all(unit[0] == 1 for unit in slices)
    # Higher temporal layers may refer to any picture of a lower one.
    is_one_layer = has_lengths(codec, setup) and setup[21] >> 3 & 7 == 1
    return is_one_layer and bool(slices) and all(unit[:2] == b"\0\1" for unit in slices)


def _is_slice(unit: bytes, codec: str) -> bool:
    return bool(unit) and (unit[0] & 31 in (1, 5) if codec == "h264" else unit[0] >> 1 < 22)


def _units(data: bytes, codec: str, setup: bytes) -> Iterator[bytes]:
    if setup[:1] != b"\1":
        yield from data.split(_START_CODE)[1:]
    elif has_lengths(codec, setup):
        offset = 0
        while size := int.from_bytes(data[offset : offset + 4]):
            yield data[offset + 4 : offset + 4 + size]
            offset += 4 + size
