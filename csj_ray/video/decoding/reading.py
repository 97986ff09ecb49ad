"""Reads of a video that cannot hang, and whose failures are never taken for a bad video."""

import os

import pyarrow as pa

from csj_ray.retries import with_retries
from csj_ray.storage import Location

BLOCK_BYTES = 1 << 20


class BlockReader:
    """A file read in blocks, each with retries, with the `read` and `seek` that FFmpeg calls."""

    def __init__(self, file: Location) -> None:
        self.file = file
        self.size = 0
        self._handle: pa.NativeFile | None = None
        self._blocks: dict[int, bytes] = {}
        self._position = 0
        self._failure: BaseException | None = None
        self._block(0)

    def read_at(self, offset: int, count: int) -> bytes:
        """Fewer than `count` bytes only at the end of the file."""
        pieces = []
        end = min(offset + count, self.size)
        while offset < end:
            number, inside = divmod(offset, BLOCK_BYTES)
            pieces.append(self._block(number)[inside : inside + end - offset])
            offset = (number + 1) * BLOCK_BYTES
        return b"".join(pieces)

    def read(self, count: int) -> bytes:
        if self._failure:
            return b""
        try:
            data = self.read_at(self._position, count)
        except BaseException as failure:
            # FFmpeg would swallow it, or report bad data. `check` raises it instead.
            self._failure = failure
            return b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        """Raises what made a `read` end early, if anything did."""
        if self._failure:
            raise self._failure

    def _block(self, number: int) -> bytes:
        if number not in self._blocks:
            if len(self._blocks) == 8:
                del self._blocks[next(iter(self._blocks))]
            self._handle, self.size, self._blocks[number] = with_retries(
                self.file, lambda: self._fetch(number * BLOCK_BYTES)
            )
        return self._blocks[number]

    def _fetch(self, offset: int) -> tuple[pa.NativeFile, int, bytes]:
        # The handle is given back only on success, so that another attempt opens a fresh one.
        handle, self._handle = self._handle, None
        if handle is None:
            handle = self.file.open()
        size = handle.size()
        count = min(BLOCK_BYTES, size - offset)
        data = handle.read_at(count, offset) if count > 0 else b""
        if len(data) != count or self.size not in (0, size):
            raise OSError("the file changed while it was being read")
        return handle, size, data
