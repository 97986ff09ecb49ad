"""Folders of image files: stills by class, extracted frames, and KITTI's raw drives."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa

from csj_ray.config.data import DataConfig
from csj_ray.datasets.layouts import folders
from csj_ray.datasets.layouts.manifest import UNLABELLED, DatasetFiles
from csj_ray.datasets.listing import Listing
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.images.pictures import Files, ImageSet

IMAGE = r"[^/]+\.(?i:bmp|gif|jpe?g|p[gp]m|png|tiff?|webp)"
KITTI_FRAME = r"image_00/data/\d{10}\.png"  # the left grey camera's


def read_images(files: Files, data: DataConfig) -> ImageSet:
    """CLASS/image, or SPLIT/CLASS/image."""
    images = _by_folders(files, {path: [path] for path in files.named(IMAGE)}, data, labelled=True)
    places = {posixpath.dirname(entry.name) for entry in images.entries}
    if data.dataset == "auto" and len(places) > len({(e.split, e.label) for e in images.entries}):
        raise UserError(
            f"The class folders of {files.root} have folders in them; set its dataset to 'frames' "
            "if each of those is a video, or else to 'images'."
        )
    return images


def read_frames(files: Files, data: DataConfig) -> ImageSet:
    """VIDEO/frame, CLASS/VIDEO/frame or SPLIT/CLASS/VIDEO/frame."""
    return _by_folders(files, _sequences(files.named(IMAGE)), data, labelled=False)


def read_kitti(files: Files, data: DataConfig) -> ImageSet:
    """A drive's `_extract` folder is its `_sync` one unrectified, so the two are one group."""
    entries = [
        files.entry(folder, "train", UNLABELLED, paths, re.sub(r"_(sync|extract)/.*", "", folder))
        for folder, paths in _sequences(files.named(KITTI_FRAME)).items()
    ]
    return ImageSet((), entries)


def _sequences(paths: Iterable[str]) -> dict[str, list[str]]:
    """Each folder's files, with 2.png before 10.png."""

    def natural(path: str) -> list[str | int]:
        return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", path))]

    found = defaultdict(list)
    for path in sorted(paths, key=natural):
        found[posixpath.dirname(path) or "."].append(path)
    return found


def _by_folders(
    files: Files, members: dict[str, list[str]], data: DataConfig, labelled: bool
) -> ImageSet:
    """Finds classes, splits and groups as for videos, with each of `members` in a video's place."""
    if not members:
        return ImageSet((), [])
    names = pa.array(list(members), pa.large_string())
    source = DatasetFiles(
        Listing(files.root, pa.record_batch({"path": names}), names[:0]), [], 1, data
    )
    has_classes = labelled or folders.has_class_folders(names, data.names)
    manifest = folders.read_classes(source) if has_classes else folders.read_folder(source)
    if not len(manifest.splits.get("test", [None])):
        raise UserError(f"The test folder of {files.root} is empty; restore or remove it.")
    scorable = {
        s for s, rows in manifest.splits.items() if rows["label"].to_numpy().max(initial=-1) >= 0
    }
    scored = next((split for split in ("test", "val") if split in scorable), None)
    entries = [
        files.entry(row["listed"], role, row["label"], members[row["listed"]], row["group"])
        for role, split in (("train", "train"), ("test", scored))
        if split
        for row in manifest.splits[split].to_pylist()
    ]
    return ImageSet(manifest.classes, entries)
