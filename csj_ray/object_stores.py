"""Opens Arrow's filesystem for a URI, with our retries in place of its own."""

import io
import os
import posixpath
from dataclasses import dataclass
from functools import cache, partial
from typing import cast
from urllib.parse import parse_qs, urlsplit

import pyarrow as pa
from pyarrow import fs

from csj_ray.errors import UserError
from csj_ray.retries import StorageRefusal, Stored, with_retries

PART_BYTES, PART_RETRIES = 5 << 20, 6  # S3 takes no smaller part, so less goes up at once

# Of the S3 buckets that this process has opened, or has been sent a `Location` in.
regions: dict[str, str] = {}


@dataclass(frozen=True)
class _Store:
    origin: str
    is_local: bool = False

    def __str__(self) -> str:
        return self.origin


@cache
def open_store(origin: str) -> tuple[fs.FileSystem, str]:
    """The filesystem, and the path in it that `origin` stands for."""
    try:
        filesystem, root = with_retries(_Store(origin), partial(_from_uri, origin))
    except StorageRefusal as error:
        raise UserError(f"Cannot open {origin}: {error.__cause__}") from error
    if filesystem.type_name == "s3":
        regions[origin] = filesystem.region
        once = fs.AwsStandardS3RetryStrategy(max_attempts=1)
        filesystem = _with(filesystem, retry_strategy=once, allow_delayed_open=True)  # one PUT
    return filesystem, root.rstrip("/")


def upload(origin: str, path: str, data: pa.Buffer) -> None:
    """The object appears whole, or not at all."""
    filesystem = _for_parts(origin) if data.size >= PART_BYTES else open_store(origin)[0]
    if filesystem.type_name not in ("s3", "gcs", "abfs"):
        filesystem.create_dir(posixpath.dirname(path))
    with filesystem.open_output_stream(path, compression=None) as stream:
        stream.write(data)


@cache
def _for_parts(origin: str) -> fs.FileSystem:
    """Only Arrow can send one part again; we would have to send them all.

    With a delayed start, it would leave an empty object if the upload could not be started.
    """
    if (filesystem := open_store(origin)[0]).type_name != "s3":
        return filesystem
    retries = fs.AwsDefaultS3RetryStrategy(max_attempts=PART_RETRIES)
    return _with(filesystem, retry_strategy=retries, allow_delayed_open=False)


def _with(filesystem: fs.S3FileSystem, **changes: object) -> fs.S3FileSystem:
    """For options that a URI cannot name."""
    _, (options,) = filesystem.__reduce__()
    return fs.S3FileSystem(**options | changes)


def _from_uri(origin: str) -> tuple[fs.FileSystem, str]:
    parts, more = urlsplit(origin), ""
    given = parse_qs(parts.query)
    if regions.get(origin) and "region" not in given:
        more = f"region={regions[origin]}"  # or Arrow would ask S3 for it
    if parts.scheme in ("gs", "gcs") and "retry_limit_seconds" not in given:
        more = "retry_limit_seconds=1"  # the least, in place of 15 minutes
    uri = parts._replace(query="&".join(filter(None, [parts.query, more]))).geturl()
    try:
        return cast(tuple[fs.FileSystem, str], fs.FileSystem.from_uri(uri if more else origin))
    except (pa.ArrowException, ValueError, ImportError, OSError) as error:
        if parts.scheme == "s3" and isinstance(error, OSError):  # only that asks the network
            raise
        raise UserError(f"Cannot open {origin}: {error}") from error


class RetryingFile(io.RawIOBase):
    """An object that is open for reading. Each read is one request."""

    def __init__(self, file: Stored, filesystem: fs.FileSystem, path: str) -> None:
        self._file, self._position = file, 0
        self._handle = with_retries(file, partial(filesystem.open_input_file, path))

    def size(self) -> int:
        return int(self._handle.size())

    def read_at(self, count: int, offset: int) -> bytes:
        """Threads may share this, but not `read`."""
        if (count := min(count, self.size() - offset)) <= 0:
            return b""
        request = partial(self._handle.read_at, count, offset)
        return cast(bytes, with_retries(self._file, request, count))

    def read(self, count: int | None = -1) -> bytes:
        data = self.read_at(self.size() if count is None or count < 0 else count, self._position)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._handle.size())[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
