"""The cache that all outputs share: what in it can be made again, and whether a run is using it."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress

from csj_ray.storage import Location

QUIET_FOR = 600  # seconds, after which a run is surely dead; a live one writes every 5
_IN_USE = "in-use"
# The cache may be any folder of the user's, so only names of our own making count. Indexes are
# small, and `splits` is no cache at all: it remembers which videos were held out.
_PARTS = {
    "Frame caches": ("", r"\d+(x\d+)?-(stored|[\d.]+fps)-jpeg-\d+db-v\d+-probe\d+"),
    "Cached features": ("encoded", r"[0-9a-f]{32}-v\d+"),
    "Converted models": ("published", r".+-v\d+\.safetensors"),
}


def cache_parts(cache: Location) -> Iterator[tuple[str, Location, int]]:
    """What each is, where, and its bytes."""
    for what, (folder, pattern) in _PARTS.items():
        for place in (cache / folder if folder else cache).children():
            if re.fullmatch(pattern, place.name) and place.is_inside(cache):
                is_folder = place.is_dir()
                sizes = (size for _, size, _ in place.walk()) if is_folder else [place.info().size]
                yield what, place, sum(sizes)


def mark_in_use(cache: Location, run_id: str, is_in_use: bool) -> None:
    """A run does so with each record, for `csj clean` of any other output to see."""
    mark = cache / _IN_USE / run_id
    with suppress(OSError):  # a cache may be read-only
        mark.write_bytes(b"", durable=False) if is_in_use else mark.delete()


def is_in_use(cache: Location) -> bool:
    marks = (cache / _IN_USE).listing()
    return any(time.time() - (mark.mtime_ns or 0) / 1e9 < QUIET_FOR for mark in marks)
