"""What every dataset of images is read into: named sequences of pictures. A still is one long."""

import fnmatch
import hashlib
import io
import math
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image, ImageOps

from csj_ray.datasets.account import Account
from csj_ray.datasets.splits import places
from csj_ray.datasets.table import Problem
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.config import ImagesConfig
from csj_ray.retries import with_retries
from csj_ray.storage import Location
from csj_ray.video import FrameSpec, Video, frame_count, iter_frames
from csj_ray.video.records import Frames

Box = tuple[float, float, float, float]  # left, top, right and bottom edges, in pixels


class BrokenImage(UserError):
    """A fault of the file itself."""


class Pictures(Protocol):
    def decode(self, config: ImagesConfig) -> Iterator[Image.Image]:
        """In order, and no smaller than `config` needs."""


class Entry(NamedTuple):
    name: str
    split: str  # "train" or "test"
    label: int  # from 0, or -1 for none
    group: str  # entries of one group are never parted by holding some out
    pictures: Pictures
    stamp: str  # changes when its pictures do

    @property
    def is_gone(self) -> bool:
        files = self.pictures.files if isinstance(self.pictures, ImageFiles) else ()
        return not all(file.exists() for file in files)

    def length(self, config: ImagesConfig) -> float:
        """How many pictures it has; infinite for a user's own kind, which cannot tell."""
        match self.pictures:
            case VideoFrames(video):
                return frame_count(video.info, FrameSpec(config.size, fps=config.fps))
            case ImageFiles(files=parts) | RawImages(offsets=parts):
                return len(parts)
        return math.inf


@dataclass(frozen=True, eq=False, repr=False)
class ImageSet:
    classes: Sequence[str]
    entries: Sequence[Entry]
    left_out: Sequence[Problem] = ()
    account: Account | None = None  # if they are the frames of videos

    def __len__(self) -> int:
        return len(self.entries)

    def still_gone(self, names: Container[str]) -> set[str]:
        return {entry.name for entry in self.entries if entry.name in names and entry.is_gone}

    @cached_property
    def fingerprint(self) -> str:
        facts = [(e.name, e.split, e.label, e.group, e.stamp) for e in self.entries]
        has_test = any(entry.split == "test" for entry in self.entries)
        # Without one, a test split is held out later, by a rule that has a version.
        return hashlib.sha256(
            repr(facts if has_test else [places.VERSION, facts]).encode()
        ).hexdigest()


@dataclass(frozen=True, eq=False, repr=False)
class Files:
    """All that lies below a dataset's folder."""

    root: Location
    stamps: dict[str, str]  # by path from the root: size and time, as hashing would take too long

    @staticmethod
    def below(root: Location) -> Files:
        return Files(root, {path: f"{size}@{time}" for path, size, time in root.walk()})

    def named(self, pattern: str) -> list[str]:
        """The paths that end in a regular expression, in whatever folder."""
        return sorted(filter(re.compile(f"(?:^|/)(?:{pattern})$").search, self.stamps))

    def one(self, wildcard: str) -> str:
        found = self.named(fnmatch.translate(wildcard))
        if len(found) > 1:
            raise UserError(
                f"{self.root} holds both '{found[0]}' and '{found[1]}'; choose a folder with one."
            )
        if not found:
            raise UserError(f"{self.root} has no '{wildcard}'; download it, and unpack it there.")
        return found[0]

    def entry(
        self,
        name: str,
        split: str,
        label: int,
        paths: Sequence[str],
        group: str | None = None,
        box: Box | None = None,
    ) -> Entry:
        """Of image files, in the order given. Without a `group` it is related to no other."""
        stamp = repr([box, *(self.stamps.get(path) for path in paths)])
        pictures = ImageFiles([self.root / path for path in paths], box)
        return Entry(name, split, label, group or name, pictures, stamp)


@dataclass(frozen=True)
class VideoFrames:
    video: Video

    def decode(self, config: ImagesConfig) -> Iterator[Image.Image]:
        aspect = config.aspect or 1
        spec = FrameSpec(round(config.size * max(aspect, 1 / aspect)), fps=config.fps)
        return map(Image.fromarray, iter_frames(self.video, spec, bridge=True))


@dataclass(frozen=True)
class ImageFiles:
    files: Sequence[Location]
    box: Box | None = None  # the part to keep, which is made square

    def decode(self, config: ImagesConfig) -> Iterator[Image.Image]:
        for file in self.files:
            try:
                data = with_retries(file, file.read_bytes)
            except FileNotFoundError:
                raise BrokenImage("missing") from None
            try:
                yield self._opened(data, config.size)
            except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
                raise BrokenImage(f"{file.name} is not a whole image") from error

    def _opened(self, data: bytes, size: int) -> Image.Image:
        image = Image.open(io.BytesIO(data))
        if self.box:
            return image.crop(squared(self.box, *image.size))
        image.draft(None, (8 * size, 8 * size))  # a large JPEG decodes faster at a fraction
        return ImageOps.exif_transpose(image)


@dataclass(frozen=True)
class RawImages:
    """Square images that a file holds as bytes, one channel after another."""

    file: Location
    offsets: Sequence[int]
    channels: int
    side: int

    def decode(self, config: ImagesConfig) -> Iterator[Image.Image]:
        with self.file.open() as file:
            for offset in self.offsets:
                data = file.read_at(self.channels * self.side**2, offset)
                planes = np.frombuffer(data, np.uint8).reshape(-1, self.side, self.side)
                yield Image.fromarray(planes.transpose(1, 2, 0).squeeze())


def squared(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """The smallest square around a box, moved to cover as much of the image as it can."""
    left, top, right, bottom = box
    side = round(max(right - left, bottom - top, 1))
    x, y = (
        round(sorted([0, (low + high - side) / 2, limit - side])[1])
        for low, high, limit in ((left, right, width), (top, bottom, height))
    )
    return x, y, x + side, y + side


def shrunk(image: Image.Image, config: ImagesConfig) -> Frames:
    """(size, size, channels)."""
    if image.mode.startswith("I;16"):  # `convert` would clip it at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    width, height = image.size
    if config.aspect:
        width = min(width, max(round(height * config.aspect), 1))
        height = min(height, max(round(image.width / config.aspect), 1))
    left, top = (image.width - width) // 2, (image.height - height) // 2
    image = image.crop((left, top, left + width, top + height))
    image = image.convert("L" if config.grey else "RGB")
    small = image.resize((config.size, config.size), Image.Resampling.BILINEAR)
    return np.asarray(small).reshape(config.size, config.size, -1)
