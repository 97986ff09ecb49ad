"""A dataset decoded into small images: shards of raw pixels, and a table of what lies where."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from csj_ray.datasets.names import Integers, numbered
from csj_ray.datasets.splits.holdout import held_rows, tied_rows
from csj_ray.datasets.splits.places import places
from csj_ray.datasets.splits.splitting import TEST_SHARE
from csj_ray.datasets.table import Problem
from csj_ray.methods.ssfa.config import ImagesConfig
from csj_ray.methods.ssfa.images.pictures import BrokenImage, Entry, VideoFrames, shrunk
from csj_ray.storage import Location
from csj_ray.tables import read_table, write_table
from csj_ray.video import BrokenVideo
from csj_ray.video.records import Frames

FORMAT_VERSION = 1
TABLE_FILE = "reels.parquet"
SECONDS_IN_A_SHARD, ENTRIES_IN_A_SHARD = 600, 256  # at most; a longer video has one to itself
LONGEST_SKIP = 64  # frames; past it, another request is cheaper than reading on

Shape = tuple[int, int, int]  # size, size and channels


@dataclass(frozen=True)
class ImageSequence:
    """The frames of one video, or one still."""

    file: Location
    first: int  # in frames from the start of the file
    frames: int
    shape: Shape

    def read(self, indices: Integers) -> Frames:
        """(N, *shape), for ascending indices."""
        size, parts = self.shape[0] * self.shape[1] * self.shape[2], []
        with self.file.open() as file:
            for near in np.split(indices, np.flatnonzero(np.diff(indices) > LONGEST_SKIP) + 1):
                data = file.read_at((near[-1] - near[0] + 1) * size, (self.first + near[0]) * size)
                parts.append(np.frombuffer(data, np.uint8).reshape(-1, *self.shape)[near - near[0]])
        return np.concatenate(parts)


@dataclass(frozen=True, eq=False, repr=False)
class ImageSequences:
    folder: Location
    rows: pa.Table  # name, split, label, group, digest, shard, first and frames
    classes: Sequence[str]
    shape: Shape
    fps: float
    left_out: int
    is_cropped: bool  # or else squeezed

    @staticmethod
    def open(folder: Location) -> ImageSequences:
        rows, about = read_table(folder / TABLE_FILE, FORMAT_VERSION)
        shape = about["size"], about["size"], 1 if about["grey"] else 3
        return ImageSequences(
            folder,
            rows,
            about["classes"],
            shape,
            about["fps"],
            about["left_out"],
            bool(about["aspect"]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[ImageSequence]:
        columns = (self.rows[name].to_pylist() for name in ("shard", "first", "frames"))
        for shard, first, frames in zip(*columns, strict=True):
            yield ImageSequence(_shard_file(self.folder, shard), first, frames, self.shape)

    def column(self, name: str) -> Any:
        return np.asarray(self.rows[name])

    def take(self, rows: Any) -> ImageSequences:
        """By numbers, or by a mask."""
        return replace(self, rows=self.rows.take(np.arange(len(self))[rows]))

    def splits(self, validation_share: float | None) -> tuple[ImageSequences, ImageSequences]:
        """Those to train on, and those to score: the test split, or a share of the other."""
        training, is_scored = self, self.column("split") == "test"
        if validation_share is not None:
            training = self.take(~is_scored)
            is_scored = held_rows(training.rows, validation_share)
        return training.take(~is_scored), training.take(is_scored)


def shards_of(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Entries in groups, each of them one task's work."""
    shards: list[list[Entry]] = []
    room = 0.0
    for entry in entries:
        seconds = 0.1 * len(getattr(entry.pictures, "files", ()))
        if isinstance(entry.pictures, VideoFrames):
            seconds = entry.pictures.video.info.frames / entry.pictures.video.info.fps
        if not shards or seconds > room or len(shards[-1]) == ENTRIES_IN_A_SHARD:
            shards.append([])
            room = SECONDS_IN_A_SHARD
        shards[-1].append(entry)
        room -= seconds
    return shards


def write_shard(
    folder: Location, config: ImagesConfig, shard: tuple[int, list[Entry]]
) -> list[dict[str, Any] | Problem]:
    """A row of the table for each entry, or what is wrong with it."""
    (number, entries), first = shard, 0
    rows: list[dict[str, Any] | Problem] = []
    with _shard_file(folder, number).create() as file:
        for entry in entries:
            try:
                frames = [shrunk(image, config) for image in entry.pictures.decode(config)]
            except (BrokenImage, BrokenVideo) as error:
                rows.append(Problem(entry.name, getattr(error, "reason", str(error))))
                continue
            file.write(data := np.stack(frames).tobytes())
            rows.append(
                {name: getattr(entry, name) for name in ("name", "split", "label", "group")}
                | {"digest": hashlib.sha256(data).hexdigest()[:16]}
                | {"shard": number, "first": first, "frames": len(frames)}
            )
            first += len(frames)
    return rows


def write_sequences(folder: Location, rows: list[dict[str, Any]], **about: Any) -> None:
    """A dataset without a test split gets one here."""
    table = pa.Table.from_pylist(rows)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns["group"] = numbered(table["group"])
    if all(row["split"] == "train" for row in rows):
        units = tied_rows(columns["group"], numbered(table["digest"]))
        sources = pa.table({"source": table["group"], "label": table["label"], "unit": units})
        columns["split"] = np.where(
            places(sources, TEST_SHARE, "test") < TEST_SHARE, "test", "train"
        )
    write_table(folder / TABLE_FILE, columns, FORMAT_VERSION, **about)


def _shard_file(folder: Location, number: int) -> Location:
    return folder / "pixels" / f"{number:06}.u8"
