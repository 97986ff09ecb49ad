"""The videos that a command was given: files, folders and lists. It needs no torch."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from csj_ray.datasets import Problem, VideoTable, find_videos
from csj_ray.evaluation.windows import Times
from csj_ray.parallel import map_on_cores
from csj_ray.storage import Location, user_cache
from csj_ray.video import BrokenVideo, Video, probe
from csj_ray.video.records import MISSING

ROWS_AT_ONCE = 256  # read from a table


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

    @property
    def has_spans(self) -> bool:
        return False

    def __iter__(self) -> Iterator[Excerpt]:
        if isinstance(self.videos, list):
            yield from map(Excerpt, self.videos)
            return
        for first in range(0, len(self.videos), ROWS_AT_ONCE):
            rows = range(first, min(first + ROWS_AT_ONCE, len(self.videos)))
            yield from map(Excerpt, self.videos.videos(rows))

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

    def __init__(self, inputs: Sequence[str]) -> None:
        is_folder = {given: Location.of(given).is_dir() for given in inputs}
        files = map_on_cores(_file, [given for given in inputs if not is_folder[given]])
        self.parts = [_folder(given) if is_folder[given] else next(files) for given in inputs]
        self.root = _common_folder([part.folder for part in self.parts])
        self.has_spans = any(part.has_spans for part in self.parts)

    def __len__(self) -> int:
        return sum(len(part.videos) for part in self.parts)

    def __iter__(self) -> Iterator[Excerpt]:
        return (excerpt for part in self.parts for excerpt in part)

    @property
    def left_out(self) -> list[Problem]:
        return [
            replace(problem, path=self.name(part.folder / problem.path))
            for part in self.parts
            for problem in part.left_out
        ]

    def name(self, file: Location) -> str:
        """From the innermost folder that holds all the inputs, if there is one."""
        return self.root.path_to(file) if self.root else str(file)


def _folder(given: str) -> Part:
    videos = find_videos(Location.of(given), user_cache(), map_on_cores)
    return Part(given, videos.root, videos, videos.left_out)


def _file(given: str) -> Part:
    file = Location.of(given)
    try:
        mtime = file.info().mtime_ns
        return Part(given, file.parent, [Video(file, probe(file), mtime=mtime)], [])
    except BrokenVideo as error:
        return Part(given, file.parent, [], [Problem(file.name, error.reason)])
    except OSError as error:
        reason = MISSING if isinstance(error, FileNotFoundError) else str(error)
        return Part(given, file.parent, [], [Problem(file.name, reason)])


def _common_folder(folders: list[Location]) -> Location | None:
    if len({folder.origin for folder in folders}) > 1:
        return None
    return replace(folders[0], path=posixpath.commonpath([folder.path for folder in folders]))
