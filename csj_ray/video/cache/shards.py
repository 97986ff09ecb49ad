"""Shards, and the index of what they hold.

A shard is its parts, a JSON list of them, and that list's size and checksum. The shards are the
truth: the index file only saves opening each one, and is mended from them wherever it differs.
"""

import hashlib
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csj_ray.retries import with_retries
from csj_ray.storage import LISTING_BYTES, Location, check_format
from csj_ray.video.decoding.reading import BlockReader
from csj_ray.video.records import CachedPart

FORMAT = 1
INDEX = "index.npz"

_SUFFIX = ".shard"
_TRAILER = struct.Struct("<II")


def shard_for(folder: Location, keys: Iterable[bytes]) -> Location:
    """Named by what it holds, so that two builders of the same shard leave one."""
    return folder / (hashlib.blake2b(b"".join(sorted(keys)), digest_size=12).hexdigest() + _SUFFIX)


def write_shard(folder: Location, parts: dict[bytes, bytes], broken: dict[bytes, str]) -> None:
    """`broken` gives the reason for each part that could not be decoded."""
    offsets, size = {}, 0
    for key, part in parts.items():
        offsets[key.hex()] = size
        size += len(part)
    reasons = {key.hex(): reason for key, reason in broken.items()}
    contents = json.dumps({"format": FORMAT, "offsets": offsets, "broken": reasons}).encode()
    shard = shard_for(folder, [*parts, *broken])

    def write() -> None:
        with shard.create() as file:
            for piece in (*parts.values(), contents):
                file.write(piece)
            file.write(_TRAILER.pack(len(contents), zlib.crc32(contents)))

    with_retries(shard, write, size)


def read_contents(shard: Location) -> dict[str, Any] | None:
    """The list at the end of a shard, or None if it is damaged or gone."""

    def read() -> bytes | None:
        with shard.open() as file:
            end = file.size() - _TRAILER.size
            if end < 0:
                return None
            size, checksum = _TRAILER.unpack(file.read_at(_TRAILER.size, end))
            data = file.read_at(size, end - size) if 0 < size <= end else None
            return data if data and zlib.crc32(data) == checksum else None

    try:
        data = with_retries(shard, read)
    except FileNotFoundError:
        return None
    if data is None:
        return None
    contents: dict[str, Any] = json.loads(data)
    check_format(contents["format"], FORMAT, shard)
    return contents


@dataclass(frozen=True)
class Index:
    """Where each part lies, in 24 bytes a part."""

    shards: list[tuple[str, int, dict[str, str]]]  # name, bytes, broken parts
    keys: NDArray[np.bytes_]  # sorted
    places: NDArray[np.uint32]  # (parts, 2): number in `shards`, and offset
    is_stored: bool = True  # whether the index file says the same

    def __contains__(self, key: bytes) -> bool:
        return self._row(key) is not None

    def find(self, key: bytes, folder: Location) -> CachedPart | None:
        if (row := self._row(key)) is None:
            return None
        number, offset = self.places[row].tolist()
        name, shard_bytes, _ = self.shards[number]
        end = shard_bytes if folder.is_local else int(self._ends[row])  # a disk does not need it
        return CachedPart(folder / name, offset, end - offset, shard_bytes)

    def _row(self, key: bytes) -> int | None:
        row = int(self.keys.searchsorted(key))
        return row if self.keys[row : row + 1].tobytes() == key else None

    @cached_property
    def _ends(self) -> NDArray[np.int64]:
        """A part ends where the next in its shard begins, or at the latest with the shard."""
        numbers, offsets = self.places.T
        ends: NDArray[np.int64] = np.array([size for _, size, _ in self.shards])[numbers]
        order = np.lexsort((offsets, numbers))
        has_next = numbers[order[:-1]] == numbers[order[1:]]
        ends[order[:-1][has_next]] = offsets[order[1:][has_next]]
        return ends

    def broken(self) -> dict[bytes, str]:
        return {bytes.fromhex(k): why for *_, broken in self.shards for k, why in broken.items()}

    def save(self, folder: Location) -> None:
        header = json.dumps({"format": FORMAT, "shards": self.shards}).encode()
        data = io.BytesIO()
        np.savez(data, header=np.frombuffer(header, np.uint8), keys=self.keys, places=self.places)
        file = folder / INDEX
        with_retries(file, lambda: file.write_bytes(data.getvalue()), data.tell())


def load_index(folder: Location) -> Index:
    """The index of the shards that are there now."""
    stored = _stored_index(folder / INDEX)
    listing = with_retries(folder, folder.listing, 0 if folder.is_local else LISTING_BYTES)
    sizes = {file.base_name: file.size for file in listing if file.base_name.endswith(_SUFFIX)}
    intact = np.array([sizes.get(name) == size for name, size, _ in stored.shards], bool)
    if intact.all() and len(intact) == len(sizes):
        return stored

    shards = [shard for shard, kept in zip(stored.shards, intact, strict=True) if kept]
    rows = intact[stored.places[:, 0]]
    keys, places = [stored.keys[rows]], [stored.places[rows]]
    places[0][:, 0] = (intact.cumsum() - 1)[places[0][:, 0]]
    for name in sorted(sizes.keys() - {name for name, *_ in shards}):
        if contents := read_contents(folder / name):
            offsets = contents["offsets"]
            keys.append(np.frombuffer(bytes.fromhex("".join(offsets)), "S16"))
            new = [(len(shards), offset) for offset in offsets.values()]
            places.append(np.array(new, np.uint32).reshape(-1, 2))
            shards.append((name, sizes[name], contents["broken"]))
    # A part may be in two shards. Both are kept, in case one is deleted.
    merged = np.concatenate(keys)
    order = merged.argsort(kind="stable")
    return Index(shards, merged[order], np.concatenate(places)[order], is_stored=False)


def _stored_index(file: Location) -> Index:
    try:
        source = BlockReader(file)
        with np.load(io.BytesIO(source.read_at(0, source.size))) as arrays:
            header = json.loads(arrays["header"].tobytes())
            index = Index(header["shards"], arrays["keys"], arrays["places"])
    except FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile:
        return Index([], np.empty(0, "S16"), np.empty((0, 2), np.uint32))
    check_format(header["format"], FORMAT, file)
    return index
