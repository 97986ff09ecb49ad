"""The bytes of a cached part, with as few requests to an object store as can be."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial

import pyarrow as pa

from csj_ray.object_stores import RetryingFile
from csj_ray.storage import Location
from csj_ray.video.cache.shard_copies import local_copy
from csj_ray.video.records import CachedPart, Video

WHOLE_BYTES = 4 << 20  # a part up to this size, some 25 s of video, comes in one request
AT_ONCE = 8  # videos being fetched by one process

Read = Callable[[int, int], memoryview]  # by offset in the part and count; short only at the end


def fetched_ahead(videos: Iterable[Video]) -> Iterator[Video]:
    """The same videos, while the next few are fetched side by side, if an object store has them."""
    coming: deque[Future[Video] | Video] = deque()
    pool = ThreadPoolExecutor(AT_ONCE)

    def oldest() -> Video:
        return each.result() if isinstance(each := coming.popleft(), Future) else each

    try:
        for video in videos:
            parts = video.cached.places if video.cached else ()
            is_remote = parts and not parts[0].shard.is_local
            coming.append(pool.submit(_fetched_video, video) if is_remote else video)
            if len(coming) > AT_ONCE:
                yield oldest()
        while coming:
            yield oldest()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def fetched(part: CachedPart) -> CachedPart:
    """The part on this machine's disk, or else in memory, unless it is too large for either."""
    if part.shard.is_local or part.data is not None:
        return part
    if copy := local_copy(part.shard, part.shard_bytes):
        return part._replace(shard=copy)
    if part.size > WHOLE_BYTES:
        return part
    return part._replace(data=_read(_kept_open(part.shard), part.offset, 0, part.size))


@contextmanager
def open_part(part: CachedPart) -> Iterator[Read]:
    if (data := part.data) is not None:
        yield lambda offset, count: data[offset : offset + count]
    elif part.shard.is_local:
        with part.shard.open() as file:
            yield partial(_read, file, part.offset)
    else:
        yield partial(_read, _kept_open(part.shard), part.offset)


@lru_cache(maxsize=512)
def kept_start(part: CachedPart, count: int) -> memoryview:
    """The first bytes of a large part in an object store, which all its clips need."""
    return _read(_kept_open(part.shard), part.offset, 0, count)


def _fetched_video(video: Video) -> Video:
    assert video.cached is not None
    places = list(video.cached.places)
    for number, part in enumerate(places):
        with suppress(FileNotFoundError):  # whoever reads it says so
            places[number] = part._replace(data=fetched(part).data)
    return replace(video, cached=replace(video.cached, places=tuple(places)))


@lru_cache(maxsize=1 << 14)
def _kept_open(shard: Location) -> RetryingFile:
    """Opening an object is a request of its own, and an open one holds no connection."""
    return RetryingFile(shard, shard.filesystem, shard.path)


def _read(file: pa.NativeFile | RetryingFile, start: int, offset: int, count: int) -> memoryview:
    count = min(count, file.size() - start - offset)  # a damaged table can point anywhere
    return memoryview(file.read_at(count, start + offset) if count > 0 else b"")
