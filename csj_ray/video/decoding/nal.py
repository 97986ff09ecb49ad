"""What can be told of an H.264 or HEVC packet from the headers of its NAL units."""

import av

_IDR = {"h264": (5,), "hevc": (19, 20)}  # pictures that reset the decoder


def is_plain(packet: "av.Packet[av.VideoStream]", codec: str, setup: bytes, first: bool) -> bool:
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
