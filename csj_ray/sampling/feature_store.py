"""What one frozen network gave for frames or clips of videos, kept on disk. It needs no torch.

A video has a folder of files that never change, so any number of processes may share it.
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from csj_ray.errors import UserError
from csj_ray.sampling.clips import Windows
from csj_ray.storage import Location
from csj_ray.video import CACHE_FORMAT, BrokenVideo, Video
from csj_ray.video.records import Mask

FOLDER, FORMAT_VERSION = "encoded", 1  # of the cache; each version has folders of its own
BYTES_IN_A_FILE = 1 << 20  # about; a training sample reads only the files that it needs
_NAME = re.compile(r"(\d+)-(\d+)-([0-9a-f]{8})\.safetensors")  # first and last start, checksum

Rows = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class FeatureStore:
    """A row belongs to a window. That of a single frame is a window of one."""

    folder: Location
    width: int
    dtype: str = "float32"

    @staticmethod
    def of(cache: Location, key: str, width: int, dtype: str = "float32") -> FeatureStore:
        return FeatureStore(cache / FOLDER / f"{key}-v{FORMAT_VERSION}", width, dtype)

    def has(self, video: Video, windows: Windows) -> Mask:
        return self._find(video, windows)[0]

    def read(self, video: Video, windows: Windows) -> Rows:
        is_there, rows = self._find(video, windows)
        if not is_there.all():
            raise UserError(
                f"The cache of features no longer holds {video.file}; run again to fill it anew."
            )
        return rows

    def write(self, video: Video, windows: Windows, rows: Rows) -> None:
        count = max(BYTES_IN_A_FILE // (self.width * np.dtype(self.dtype).itemsize), 1)
        for first in range(0, len(windows), count):
            some = np.ascontiguousarray(windows[first : first + count], np.int64)
            values = np.ascontiguousarray(rows[first : first + count], self.dtype)
            data = safetensors.numpy.save({"windows": some, "rows": values})
            name = f"{some[:, 0].min()}-{some[:, 0].max()}-{zlib.crc32(data):08x}.safetensors"
            (self._folder_of(video) / name).write_bytes(data, durable=False)

    def _find(self, video: Video, windows: Windows) -> tuple[Mask, Rows]:
        is_there = np.zeros(len(windows), bool)
        rows = np.empty((len(windows), self.width), self.dtype)
        places: dict[bytes, list[int]] = {}
        for place, window in enumerate(windows.astype(np.int64)):
            places.setdefault(window.tobytes(), []).append(place)
        for stored in self._files(video, windows):
            for window, row in zip(stored["windows"], stored["rows"], strict=True):
                if found := places.get(window.tobytes()):
                    rows[found], is_there[found] = row, True
        return is_there, rows

    def _files(self, video: Video, windows: Windows) -> Iterator[dict[str, NDArray[Any]]]:
        """Those that may hold any of the windows. A damaged one counts as missing."""
        starts = windows[:, 0]
        for file in self._folder_of(video).children():
            named = _NAME.fullmatch(file.name)
            if named and ((int(named[1]) <= starts) & (starts <= int(named[2]))).any():
                data = file.read_bytes()
                if zlib.crc32(data) == int(named[3], 16):
                    yield safetensors.numpy.load(data)

    def _folder_of(self, video: Video) -> Location:
        # The frame cache holds JPEGs, whose features differ a little from the file's.
        frames = f"{video.info.variant} {CACHE_FORMAT if video.cached else ''}"
        digest = video.info.digest
        return self.folder / digest[:2] / f"{digest}-{zlib.crc32(frames.encode()):08x}"


@dataclass(frozen=True)
class Prepared:
    """A store that was filled for some training videos."""

    store: FeatureStore
    broken: dict[str, str]  # why those that it lacks could not be decoded, by `frames_key`
    from_frame_cache: bool

    def read(self, video: Video, windows: Windows) -> Rows:
        if reason := self.broken.get(video.info.frames_key):
            raise BrokenVideo(video.file, reason)
        source = video if self.from_frame_cache else replace(video, cached=None)
        return self.store.read(source, windows)
