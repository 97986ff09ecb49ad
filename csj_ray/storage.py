"""Files on a local disk, or at any URI that pyarrow's filesystems open."""

import hashlib
import json
import os
import posixpath
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import quote, unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from csj_ray.errors import UserError
from csj_ray.object_stores import RetryingFile, open_store, regions, upload
from csj_ray.retries import with_retries

PARTIAL = ".partial"  # ends the hidden name of a local file that is still being written
SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"}
LISTING_BYTES = 100_000_000  # allowed for in the time that a listing may take

_DISK = fs.LocalFileSystem()


@dataclass(frozen=True)
class Location:
    """An absolute path on a filesystem. It is small, and means the same in every process."""

    path: str  # as pyarrow spells it: "/data/a.mp4" or "bucket/a.mp4"
    origin: str = ""  # the URI that opens the filesystem; empty for the local one

    @staticmethod
    def of(where: str | os.PathLike[str] | Location) -> Location:
        """Reads a path (relative ones and `~` included) or a URI."""
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        if "://" not in text:
            return Location(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 keeps links
        parts = urlsplit(text)
        if parts.scheme == "file":
            return Location.of(unquote(parts.path))
        if parts.password:
            raise UserError(
                f"The {parts.scheme}:// URI holds a password, which would be stored with the "
                "results; give credentials in the environment instead."
            )
        origin = f"{parts.scheme}://{parts.netloc}/" + (f"?{parts.query}" if parts.query else "")
        root = open_store(origin)[1]
        return Location(f"{root}{unquote(parts.path)}".rstrip("/"), origin)

    def __str__(self) -> str:
        """Text that `Location.of` reads back."""
        if self.is_local:
            return self.path
        inside = self.path.removeprefix(open_store(self.origin)[1])
        return urlsplit(self.origin)._replace(path=quote(inside)).geturl()

    def __getstate__(self) -> tuple[dict[str, Any], str | None]:
        """A bucket's region comes along, so that only the first process asks for it."""
        return vars(self), regions.get(self.origin)

    def __setstate__(self, state: tuple[dict[str, Any], str | None]) -> None:
        vars(self).update(state[0])
        if state[1]:
            regions.setdefault(self.origin, state[1])

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=posixpath.join(self.path, name))

    @property
    def is_local(self) -> bool:
        return not self.origin

    @property
    def filesystem(self) -> fs.FileSystem:
        return _DISK if self.is_local else open_store(self.origin)[0]

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Location:
        return replace(self, path=posixpath.dirname(self.path))

    def is_inside(self, folder: Location) -> bool:
        """Whether this is `folder` or lies below it."""
        resolve = os.path.realpath if self.is_local else str
        inside = Path(resolve(self.path)).is_relative_to(resolve(folder.path))
        return self.origin == folder.origin and inside

    def path_to(self, inside: Location) -> str:
        return inside.path.removeprefix(self.path).lstrip("/")

    def info(self) -> fs.FileInfo:
        return self._ask(lambda: self.filesystem.get_file_info(self.path))

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_dir(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def children(self) -> list[Location]:
        """What this folder holds, by name; nothing if it does not exist."""
        return [replace(self, path=path) for path in sorted(info.path for info in self.listing())]

    def listing(self) -> list[fs.FileInfo]:
        """`children`, with their sizes, in no set order."""
        return self._select(allow_not_found=True)

    def walk(self) -> Iterator[tuple[str, int, int]]:
        """Every file below this folder, hidden ones aside, in no set order.

        Each is (path from here, bytes, time of last change in ns). A dangling link has -1 bytes.
        """
        if self.is_local:
            # pyarrow would hold the whole listing, enter hidden folders and go round link loops.
            yield from _walk_disk(self.path, "", ())
            return
        for info in self._select(recursive=True):
            path = info.path.removeprefix(self.path).lstrip("/")
            if info.is_file and not any(map(_is_hidden, path.split("/"))):
                yield path, info.size, info.mtime_ns or 0

    def open(self) -> pa.NativeFile:
        """Opens the file for reading, with random access."""
        if self.is_local:
            return _DISK.open_input_file(self.path)
        return pa.PythonFile(RetryingFile(self, self.filesystem, self.path), "r")

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return cast(bytes, file.read())

    def hashed(self) -> str:
        return hashlib.sha256(self.read_bytes()).hexdigest()

    def pinned(self, sha256: str, mtime: int | None = None) -> Pinned:
        return Pinned(self.path, self.origin, sha256, mtime)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    @contextmanager
    def create(self, durable: bool = True) -> Iterator[BinaryIO]:
        """Writes a file that appears whole when the block ends, or not at all.

        A `durable` one also survives a loss of power.
        """
        if not self.is_local:
            # An object appears when its upload is closed, and pyarrow cannot abandon one.
            buffer = pa.BufferOutputStream()
            yield cast(BinaryIO, buffer)
            data = buffer.getvalue()
            self._ask(lambda: upload(self.origin, self.path, data), data.size)
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def write_bytes(self, data: bytes, durable: bool = True) -> None:
        with self.create(durable) as file:
            file.write(data)

    def write_json(self, value: Any, durable: bool = True) -> None:
        self.write_bytes(json.dumps(value, indent=1, allow_nan=False).encode() + b"\n", durable)

    def delete(self) -> None:
        """Removes this file or folder, if it is still there."""
        with suppress(FileNotFoundError):
            if self.is_dir():
                self._ask(lambda: self.filesystem.delete_dir(self.path))
            else:
                self._ask(lambda: self.filesystem.delete_file(self.path))

    def _ask[Result](self, request: Callable[[], Result], size: int = 0) -> Result:
        return request() if self.is_local else with_retries(self, request, size)

    def _select(self, **options: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, **options)
        return list(self._ask(lambda: self.filesystem.get_file_info(selector), LISTING_BYTES))


@dataclass(frozen=True)
class Pinned(Location):
    """A file that is read only if it still holds the bytes that were hashed."""

    sha256: str = ""
    mtime: int | None = None  # in ns, when it was hashed; it spares hashing an untouched file

    def read_bytes(self) -> bytes:
        data = super().read_bytes()
        is_untouched = self.mtime is not None and self.info().mtime_ns == self.mtime
        if not is_untouched and hashlib.sha256(data).hexdigest() != self.sha256:
            raise UserError(f"{self} has changed since the run was planned; run it again.")
        return data

    def __truediv__(self, name: str) -> Location:
        return Location(self.path, self.origin) / name

    @property
    def parent(self) -> Location:
        return Location(self.path, self.origin).parent


def common_folder(folders: list[Location]) -> Location | None:
    """The innermost that holds them all, if they are on one filesystem."""
    if len({folder.origin for folder in folders}) > 1:
        return None
    return replace(folders[0], path=posixpath.commonpath([folder.path for folder in folders]))


def user_cache() -> Location:
    """Where indexes and frame caches go by default: $CSJ_CACHE, or the user's cache folder."""
    if chosen := os.environ.get("CSJ_CACHE"):
        return Location.of(chosen)
    return Location.of(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "csj-ray"


def check_format(found: object, expected: int, file: Location) -> None:
    """Refuses a stored file whose format version this release cannot read."""
    if found != expected:
        raise UserError(
            f"{file} has format version {found!r}, but this release of csj-ray reads version "
            f"{expected}; upgrade csj-ray."
        )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def _walk_disk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[tuple[str, int, int]]:
    real = os.path.realpath(folder).rstrip("/") + "/"
    if any(entered.startswith(real) for entered in above):  # pathlib would take most of the time
        return  # a link back up
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_hidden(entry.name):
                continue
            if entry.is_dir():
                yield from _walk_disk(entry.path, f"{prefix}{entry.name}/", (*above, real))
            elif entry.is_file():
                status = entry.stat()
                yield prefix + entry.name, status.st_size, status.st_mtime_ns
            elif entry.is_symlink():
                yield prefix + entry.name, -1, 0
