"""The videos that a command was given: files, folders and lists. It needs no torch."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from csj_ray.config.data import DataConfig
from csj_ray.datasets import Problem, VideoTable, find_videos
from csj_ray.datasets.layouts.list_search import LIST_SUFFIX
from csj_ray.datasets.listed import listed_videos
from csj_ray.errors import UserError
from csj_ray.evaluation.inputs import at_rate
from csj_ray.evaluation.windows import Times
from csj_ray.parallel import Mapper, map_on_cores, sharing_after
from csj_ray.storage import Location, common_folder, user_cache
from csj_ray.video import BrokenVideo, Video, probe
from csj_ray.video.folders.probing import holds_frames
from csj_ray.video.records import MISSING

ROWS_AT_ONCE = 256  # read from a table

# A few files are probed sooner than other processes would start.
_probing: Mapper = partial(sharing_after, 1.0, map_on_cores)


class Excerpt(NamedTuple):
    video: Video
    span: Times | None = None  # as a table lists it


@dataclass(frozen=True)
class Part:
    """What one input holds."""

    given: str
    folder: Location  # its videos lie in it
    videos: VideoTable | list[Video]
    left_out: list[Problem]  # with paths from `folder`
    are_listed: bool = False  # so that a missing one's path is as the list has it

    @property
    def has_spans(self) -> bool:
        return isinstance(self.videos, VideoTable) and self.videos.has_spans

    def __iter__(self) -> Iterator[Excerpt]:
        if isinstance(self.videos, list):
            yield from map(Excerpt, self.videos)
            return
        for first in range(0, len(self.videos), ROWS_AT_ONCE):
            rows = range(first, min(first + ROWS_AT_ONCE, len(self.videos)))
            spans: list[Times | None] = [None] * len(rows)
            if self.has_spans:
                some = self.videos.rows.slice(first, len(rows))
                spans = [*zip(some["start"].to_pylist(), some["end"].to_pylist(), strict=True)]
            yield from map(Excerpt, self.videos.videos(rows), spans, strict=True)

    def is_as_listed(self, problem: Problem) -> bool:
        return self.are_listed and problem.reason == MISSING

    def as_given(self, file: Location) -> str:
        """Its path, spelt as the input was if it lies there."""
        place = Location.of(self.given)
        if file == place:
            return self.given
        if place.is_local and file.is_inside(place):
            return posixpath.join(self.given, place.path_to(file))
        return str(file)


class Selection:
    """In the order that they were given."""

    def __init__(self, inputs: Sequence[str], data: DataConfig) -> None:
        """`data` says how lists are read, and gives the rate of folders of frames."""
        folders, fps = {given for given in inputs if Location.of(given).is_dir()}, data.folder_fps
        lists = {given for given in inputs if given not in folders and _is_list(given)}
        if not lists and data != DataConfig(folder_fps=fps if folders else None):
            raise UserError("--root and --set say how a list is read, but no list is given.")
        tables = {given: _list(given, data) for given in lists}
        tables |= {given: _folder(given, fps) for given in folders}
        files = _probing(_file, [given for given in inputs if given not in tables])
        self.parts = [tables[given] if given in tables else next(files) for given in inputs]
        self.root = common_folder([part.folder for part in self.parts])
        self.has_spans = any(part.has_spans for part in self.parts)

    def __len__(self) -> int:
        return sum(len(part.videos) for part in self.parts)

    def __iter__(self) -> Iterator[Excerpt]:
        return (excerpt for part in self.parts for excerpt in part)

    @property
    def left_out(self) -> list[Problem]:
        return [
            replace(problem, path=self.name(part.folder / problem.path))
            if not part.is_as_listed(problem)
            else problem
            for part in self.parts
            for problem in part.left_out
        ]

    def name(self, file: Location) -> str:
        """From the innermost folder that holds all the inputs, if there is one."""
        return self.root.path_to(file) if self.root else str(file)


def _folder(given: str, fps: float | None) -> Part:
    if holds_frames(Location.of(given)):
        part = _file(given)
        return replace(part, videos=[at_rate(video, fps) for video, _ in part])
    videos = find_videos(Location.of(given), user_cache(), _probing, fps)
    return Part(given, videos.root, videos, videos.left_out)


def _is_list(given: str) -> bool:
    return bool(re.search(LIST_SUFFIX + "$", (file := Location.of(given)).name)) and file.exists()


def _list(given: str, data: DataConfig) -> Part:
    videos = listed_videos(Location.of(given), data, user_cache(), _probing)
    return Part(given, videos.root, videos, videos.left_out, are_listed=True)


def _file(given: str) -> Part:
    file = Location.of(given)
    try:
        mtime = None if file.is_dir() else file.info().mtime_ns
        return Part(given, file.parent, [Video(file, probe(file), mtime=mtime)], [])
    except BrokenVideo as error:
        return Part(given, file.parent, [], [Problem(file.name, error.reason)])
    except OSError as error:
        reason = MISSING if isinstance(error, FileNotFoundError) else str(error)
        return Part(given, file.parent, [], [Problem(file.name, reason)])
