"""Datasets that come as a few files of raw pixels: small NORB, and CIFAR-100's binary version."""

import math
from collections import defaultdict

import numpy as np

from csj_ray.config.data import DataConfig
from csj_ray.datasets.names import Integers
from csj_ray.datasets.text import Lines
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.images.pictures import Entry, Files, ImageSet, RawImages
from csj_ray.storage import Location

NORB_CLASSES = ("animal", "human", "airplane", "truck", "car")
NORB_BYTES, NORB_INTEGERS = 0x1E3D4C55, 0x1E3D4C54  # the magic numbers of its matrices
HALF_TURN = 18  # in NORB's azimuths, which count tens of degrees
CIFAR_NAMES = r"fine_label_names\.txt"
CIFAR_RECORD = 2 + 3 * 32 * 32  # the coarse label, the fine one, and the red, green and blue planes


def read_norb(files: Files, data: DataConfig) -> ImageSet:
    """A sequence is half a turn of one toy, at one elevation and lighting, from the first camera.

    The two ends of a whole turn would be neighbouring poses, and yet far apart in the sequence.
    """
    entries = []
    for split, word in (("train", "training"), ("test", "testing")):
        paths = [files.one(f"smallnorb-*-{word}-{part}.mat") for part in ("dat", "cat", "info")]
        pixels, categories, poses = (files.root / path for path in paths)
        start, (count, cameras, side, _) = _matrix_header(pixels, NORB_BYTES, 4)
        labels, info = _integers(categories, 1), _integers(poses, 2)
        if labels.shape != (count,) or info.shape != (count, 4):
            raise UserError(f"{categories} and {poses} do not fit {pixels}; download all again.")
        turns = defaultdict(list)
        for row in np.argsort(info[:, 2], kind="stable").tolist():
            toy, elevation, azimuth, lighting = info[row].tolist()
            place = int(labels[row]), toy, elevation, lighting, azimuth // HALF_TURN
            turns[place].append(start + row * cameras * side**2)
        stamp = "".join(files.stamps[path] for path in paths)
        for (label, toy, *pose), offsets in sorted(turns.items()):
            group, pictures = f"{NORB_CLASSES[label]}{toy}", RawImages(pixels, offsets, 1, side)
            name = "{}/elevation{}-lighting{}-half{}".format(group, *pose)
            entries.append(Entry(name, split, label, group, pictures, stamp))
    return ImageSet(NORB_CLASSES, entries)


def read_cifar100(files: Files, data: DataConfig) -> ImageSet:
    classes = Lines.read(files.root / files.one("fine_label_names.txt")).text.to_pylist()
    entries = []
    for split in ("train", "test"):
        file = files.root / (path := files.one(f"{split}.bin"))
        records = np.frombuffer(file.read_bytes(), np.uint8)
        labels = records[1::CIFAR_RECORD]
        if len(records) % CIFAR_RECORD or labels.max(initial=0) >= len(classes):
            raise UserError(f"{file} is cut short, or is not CIFAR-100's; download it again.")
        for row, label in enumerate(labels.tolist()):
            name, image = f"{split}/{row}", RawImages(file, [row * CIFAR_RECORD + 2], 3, 32)
            entries.append(Entry(name, split, label, name, image, files.stamps[path]))
    return ImageSet(classes, entries)


def _matrix_header(file: Location, magic: int, axes: int) -> tuple[int, list[int]]:
    """Where the values start, and their shape. The header has room for at least three axes."""
    start = 4 * (2 + max(axes, 3))
    with file.open() as opened:
        header, size = np.frombuffer(opened.read(start).ljust(start), "<i4").tolist(), opened.size()
    shape, width = header[2 : 2 + axes], 1 if magic == NORB_BYTES else 4
    if header[:2] != [magic, axes] or size != start + width * math.prod(shape):
        raise UserError(f"{file} is cut short, or is not small NORB's; download it again.")
    return start, shape


def _integers(file: Location, axes: int) -> Integers:
    start, shape = _matrix_header(file, NORB_INTEGERS, axes)
    return np.frombuffer(file.read_bytes(), "<i4", offset=start).reshape(shape).astype(np.int64)
