"""Which folders of a dataset are videos, because they hold its frames as numbered pictures."""

import posixpath
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.video.folders.names import FEWEST_FRAMES, numbered_pictures

_BESIDE_VIDEOS = re.compile(r"(?i)thumb(nail)?s?|(poster|cover|preview|screenshot|plot|figure)s?")


@dataclass
class Series:
    """Pictures whose names differ only in a number."""

    count: int = 0
    size: int = 0
    mtime: int = 0
    numbers: int = 0  # their sum, and that of their lengths


class FrameFolders:
    """Takes in pictures a batch at a time, and keeps only a few numbers for each folder."""

    def __init__(self) -> None:
        self.series: dict[tuple[str, str, str], Series] = {}  # by folder, head and tail

    def add(self, pictures: pa.RecordBatch) -> int:
        """Returns how many of them cannot be frames."""
        parts = numbered_pictures(pictures["path"])
        digits = parts["digits"]
        numbers = pc.add(digits.cast(pa.int64()), pc.binary_length(digits))
        table = parts.append_column("numbers", numbers)
        for name in ("size", "mtime"):
            table = table.append_column(name, pictures[name])
        table = table.drop_null()
        sums = [([], "count_all"), ("size", "sum"), ("mtime", "max"), ("numbers", "sum")]
        for row in table.group_by(["folder", "head", "tail"]).aggregate(sums).to_pylist():
            key = row["folder"].removesuffix("/"), row["head"], row["tail"]
            series = self.series.setdefault(key, Series())
            series.count += row["count_all"]
            series.size += row["size_sum"]
            series.mtime = max(series.mtime, row["mtime_max"])
            series.numbers += row["numbers_sum"]
        return len(pictures) - len(table)

    def videos(self, files: pa.Array) -> tuple[list[tuple[str, int, int]], dict[str, int], int]:
        """Beside these video files: the folders that are videos too, each with its size and time;
        the frames in each; and how many pictures are in none."""
        found, counts = dict[str, tuple[int, int]](), Counter[str]()
        for key, series in self.series.items():
            if key[0] and series.count >= FEWEST_FRAMES:
                size, mtime = found.get(key[0], (0, 0))
                # Renaming changes neither size nor time, but must have the folder probed again.
                size += series.size + zlib.crc32(repr((key[1:], series.numbers)).encode()) % 65536
                found[key[0]] = size, max(mtime, series.mtime)
                counts[key[0]] += series.count
        frames = {folder: counts[folder] for folder in _videos_among(found, files)}
        others = sum(series.count for series in self.series.values()) - sum(frames.values())
        return [(folder, *found[folder]) for folder in frames], frames, others


def _videos_among(folders: Collection[str], files: pa.Array) -> list[str]:
    """Pictures may also be thumbnails, or the frames of a file that is there itself."""
    if not folders:
        return []
    paths: list[str] = files.to_pylist()
    above = _ancestors([*paths, *folders])
    kept = [folder for folder in folders if folder not in above]
    if not paths:
        return kept
    names = {posixpath.basename(path) for path in paths}
    names |= {posixpath.splitext(name)[0] for name in names}
    kept = [
        folder
        for folder in kept
        if posixpath.basename(folder) not in names
        and not any(map(_BESIDE_VIDEOS.fullmatch, folder.split("/")))
    ]
    if len(kept) > len(paths):
        return kept
    depths = set(np.unique(pc.count_substring(files, "/")).tolist())
    return [folder for folder in kept if folder.count("/") in depths]


def _ancestors(paths: Iterable[str]) -> set[str]:
    found = set[str]()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder and folder not in found:
            found.add(folder)
            folder = folder.rpartition("/")[0]
    return found
