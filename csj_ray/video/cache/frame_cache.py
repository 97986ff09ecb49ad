"""Frames at training size, decoded once and shared by every run."""

import math
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.storage import Location
from csj_ray.video.cache import parts
from csj_ray.video.cache.jpeg import BYTES_PER_PIXEL, CACHE_FORMAT
from csj_ray.video.cache.parts import Part, encode_part, split
from csj_ray.video.cache.shards import Index, load_index, read_contents, shard_for, write_shard
from csj_ray.video.decoding.decoder import current_digest
from csj_ray.video.records import CHANGED, PASSING, BrokenVideo, CachedFrames, FrameSpec, Video
from csj_ray.video.resampling import frame_size

_JPEG_HEADER_BYTES = 640
# A shard is one task, so a small dataset gets small ones, to keep many cores busy.
_FEWEST_SHARDS, _SMALLEST_SHARD_BYTES = 64, 8_000_000


@dataclass(frozen=True)
class CacheSummary:
    """What became of the videos given to `build`."""

    built: int
    reused: int  # were there already
    broken: dict[str, str]  # file -> reason, whether found by this build or an earlier one
    bytes: int  # of the whole cache for this spec


class FrameCache:
    """One folder serves any datasets and specs. A `FrameCache` is small to pickle."""

    def __init__(self, folder: Location, spec: FrameSpec) -> None:
        self.spec = spec
        size = f"{spec.short_side}x{spec.stretch_to}" if spec.stretch_to else spec.short_side
        rate = "stored" if spec.fps is None else f"{float(spec.fps)}fps"
        # The name outlasts changes to probing: a video that is read otherwise has other keys.
        self.folder = folder / f"{size}-{rate}-{CACHE_FORMAT}-probe1"
        self._epoch = uuid.uuid4().hex

    def attach(self, video: Video, required: bool = False) -> Video:
        """The video, with `cached` set if the cache holds it.

        The file's frames are not the cache's, so a `required` one that it has lost is unreadable.
        """
        index, its_parts = _shared_index(self.folder, self._epoch), split(video, self.spec)
        found = [index.find(part.key, self.folder) for part in its_parts]
        places = tuple(filter(None, found))
        if len(places) == len(found):
            return replace(video, cached=CachedFrames(self.spec, places))
        is_lost = required and not _first_reason(
            its_parts, _shared_broken(self.folder, self._epoch)
        )
        return replace(video, cached=CachedFrames(self.spec, ()) if is_lost else None)

    def build(
        self, videos: Iterable[Video], mapper: Mapper = map, say: Callable[[str], None] = print
    ) -> CacheSummary:
        """Adds the videos that the cache lacks."""
        index = load_index(self.folder)
        known_broken = index.broken()
        reused, broken, pending, todo = 0, {}, [], dict[bytes, Part]()
        for video in videos:
            missing = [part for part in split(video, self.spec) if part.key not in index]
            if not missing:
                reused += 1
            elif reason := _first_reason(missing, known_broken):
                broken[str(video.file)] = reason
            else:
                pending.append(missing)
                for part in missing:
                    todo.setdefault(part.key, part)

        built, failed = 0, dict[bytes, str]()
        if todo:
            self._announce(len(pending), todo.values(), say)
            groups = list(self._groups(todo.values()))
            results = mapper(partial(_build_shard, self.folder, self.spec), groups)
            for done, reasons in enumerate(results, 1):
                failed |= reasons
                if done * 10 // len(groups) > (done - 1) * 10 // len(groups):
                    say(f"Cached {done:,} of {len(groups):,} shards.")
            index = load_index(self.folder)
        for missing in pending:
            if reason := _first_reason(missing, failed):
                broken[str(missing[0].video.file)] = reason
            else:
                built += 1
        if not index.is_stored:
            index.save(self.folder)
        self._epoch = uuid.uuid4().hex
        return CacheSummary(built, reused, broken, sum(size for _, size, _ in index.shards))

    def _announce(self, videos: int, todo: Iterable[Part], say: Callable[[str], None]) -> None:
        needed = sum(map(self._estimate, todo))
        say(f"Caching {videos:,} videos in {self.folder} will take about {_in_words(needed)}.")
        if self.folder.is_local:
            path = Path(self.folder.path)
            free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
            if needed > free:
                raise UserError(
                    f"The frame cache needs about {_in_words(needed)}, but {self.folder.parent} "
                    f"has {_in_words(free)} free; make room, or put the cache elsewhere."
                )

    def _groups(self, todo: Collection[Part]) -> Iterator[list[Part]]:
        share = max(sum(map(self._estimate, todo)) / _FEWEST_SHARDS, _SMALLEST_SHARD_BYTES)
        limit = min(share, parts.SHARD_PIXELS * BYTES_PER_PIXEL)
        group: list[Part] = []
        size = 0.0
        for part in todo:
            more = self._estimate(part)
            if group and size + more > limit:
                yield group
                group, size = [], 0
            group.append(part)
            size += more
        yield group

    def _estimate(self, part: Part) -> float:
        """Bytes."""
        pixels = math.prod(frame_size(part.video.info, self.spec))
        return (part.stop - part.start) * (pixels * BYTES_PER_PIXEL + _JPEG_HEADER_BYTES)


def _build_shard(folder: Location, spec: FrameSpec, group: list[Part]) -> dict[bytes, str]:
    """Writes one shard, and gives the reason for each part that is not in it."""
    if contents := read_contents(shard_for(folder, (part.key for part in group))):
        # Another builder was quicker.
        return {bytes.fromhex(key): reason for key, reason in contents["broken"].items()}
    encoded, broken, changed = {}, dict[bytes, str](), dict[bytes, str]()
    checked = set[Video]()  # a recording is hashed once for all its spans here
    for part in group:
        try:
            whole = part.video.whole
            if whole not in checked and current_digest(whole) != whole.info.digest:
                raise BrokenVideo(whole.file, CHANGED)
            checked.add(whole)
            encoded[part.key] = encode_part(part, spec)
        except BrokenVideo as error:
            # A change is not recorded: the key stands for other bytes.
            (changed if error.reason in PASSING else broken)[part.key] = error.reason
    if encoded or broken:
        write_shard(folder, encoded, broken)
    return broken | changed


@lru_cache(maxsize=4)
def _shared_index(folder: Location, epoch: str) -> Index:
    """Read once in a process, however often its `FrameCache` is unpickled there."""
    return load_index(folder)


@lru_cache(maxsize=4)
def _shared_broken(folder: Location, epoch: str) -> dict[bytes, str]:
    return _shared_index(folder, epoch).broken()


def _first_reason(missing: list[Part], reasons: dict[bytes, str]) -> str | None:
    return next((reasons[part.key] for part in missing if part.key in reasons), None)


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{math.ceil(size / 1e6)} MB"
