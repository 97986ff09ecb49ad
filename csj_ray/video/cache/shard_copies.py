"""A bounded copy, on this machine's own disk, of the shards that it reads from an object store.

All processes of a machine share it. When it is full, shards in use stay and the others are read
from the store: videos are drawn at random, so swapping one for another would gain nothing.
"""

import hashlib
import math
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from csj_ray.errors import UserError
from csj_ray.retries import StorageError
from csj_ray.storage import PARTIAL, Location

FOLDER_SETTING, LIMIT_SETTING = "CSJ_LOCAL_COPY", "CSJ_LOCAL_COPY_GB"
SUBFOLDER = "csj-ray-shards-v1"  # with the format's version; we delete nothing outside it
IN_USE_SECONDS = 3600  # since a copy was last read; after that it may make room for another
FULL_SECONDS = 60  # for which a process takes it that there is still no room
PIECE_BYTES = 16 << 20

_full_until: dict[Path, float] = {}


def local_copy(shard: Location, size: int) -> Location | None:
    """The shard on this machine, fetched now if need be. None if there is no room for it."""
    copy = _path(shard, size)
    try:
        with suppress(FileNotFoundError):
            os.utime(copy)
            return Location(str(copy))
        if time.monotonic() > _full_until.get(copy.parent, 0):
            if _fetch(shard, size, copy):
                return Location(str(copy))
            _full_until[copy.parent] = time.monotonic() + FULL_SECONDS
    except StorageError:
        raise
    except OSError:  # this machine's disk is full or shut to us, or the shard is gone
        _full_until[copy.parent] = time.monotonic() + FULL_SECONDS
    return None


def discard_copy(shard: Location, size: int) -> bool:
    """Whether there was one."""
    with suppress(OSError):
        _path(shard, size).unlink()
        return True
    return False


def _path(shard: Location, size: int) -> Path:
    """A shard that is built again keeps its name, so the size is part of the copy's."""
    base = Path(os.environ.get(FOLDER_SETTING) or tempfile.gettempdir()).expanduser().absolute()
    name = hashlib.blake2b(f"{shard.origin} {shard.path} {size}".encode(), digest_size=16)
    return base / f"{SUBFOLDER}-{os.getuid()}" / f"{name.hexdigest()}.shard"


def _fetch(shard: Location, size: int, copy: Path) -> bool:
    folder, partial = copy.parent, copy.with_suffix(PARTIAL)
    room_lock = FileLock(folder / ".room.lock")
    folder.mkdir(0o700, parents=True, exist_ok=True)  # the frames may be private
    if folder.lstat().st_uid != os.getuid():
        return False
    with FileLock(folder / f".{copy.name[:3]}.lock"):  # a bounded number of them
        if copy.exists():  # another process was quicker
            return True
        try:
            with room_lock:
                partial.unlink(missing_ok=True)  # a process that was killed left it
                if not _make_room(folder, size):
                    return False
                partial.touch()
                os.truncate(partial, size)  # so that it counts from now
            with shard.open() as source, partial.open("r+b") as target:
                shutil.copyfileobj(source, target, PIECE_BYTES)
            with room_lock:  # or a count could miss it under both names
                partial.replace(copy)
        finally:
            partial.unlink(missing_ok=True)
    return True


def _make_room(folder: Path, size: int) -> bool:
    held = []
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            status = entry.stat()
            held += [(status.st_mtime, status, entry.path)] if status.st_size else []
    # Half of what would be free without the copy. A file that is still coming has few blocks yet.
    free = shutil.disk_usage(folder).free + sum(512 * status.st_blocks for _, status, _ in held)
    room = _limit(free / 2) - sum(status.st_size for _, status, _ in held)
    for used_at, status, path in sorted(held):
        if room >= size or used_at > time.time() - IN_USE_SECONDS:
            break
        Path(path).unlink(missing_ok=True)
        room += status.st_size
    return room >= size


def _limit(default: float) -> float:
    if not (text := os.environ.get(LIMIT_SETTING)):
        return default
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text) * 1e9
    raise UserError(f"{LIMIT_SETTING} is {text!r}; give a number of gigabytes, or 0 for no copy.")
