"""What the start of one of our safetensors files says, read without torch and without a check."""

import json
from typing import Any, NamedTuple

from csj_ray.storage import Location

METADATA = "csj_ray"  # our entry in the safetensors metadata
_LONGEST = 100_000_000  # bytes of a header, by the format's own limit


class Header(NamedTuple):
    about: dict[str, Any]  # the description
    shapes: dict[str, list[int]]  # of the tensors
    size: int  # in bytes, that the whole file should have


def parse_header(data: bytes) -> Header:
    end = 8 + int.from_bytes(data[:8], "little")
    tensors = json.loads(data[8:end])
    about = dict(json.loads(tensors["__metadata__"][METADATA]))
    del tensors["__metadata__"]
    size = end + max((each["data_offsets"][1] for each in tensors.values()), default=0)
    return Header(about, {name: each["shape"] for name, each in tensors.items()}, size)


def read_header(file: Location) -> Header:
    """Empty if the file is not one of ours."""
    with file.open() as opened:
        start = opened.read(8)
        length = int.from_bytes(start, "little")
        data = start + opened.read(length if length <= _LONGEST else 0)
    try:
        return parse_header(data)
    except ValueError, KeyError, TypeError:
        return Header({}, {}, 0)
