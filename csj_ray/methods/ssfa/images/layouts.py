"""From settings to an ImageSet: a dataset of images, or the frames of any dataset of videos."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csj_ray.config.data import DataConfig
from csj_ray.datasets.account import OFFICIAL
from csj_ray.datasets.layouts.choice import LAYOUTS, Layout
from csj_ray.datasets.layouts.manifest import UNLABELLED
from csj_ray.datasets.listing import VIDEO_SUFFIX
from csj_ray.datasets.opening import check_settings, open_dataset, refuse_settings, root_folder
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.images import folders as image_folders
from csj_ray.methods.ssfa.images import raw as raw_images
from csj_ray.methods.ssfa.images import scenes_and_actions
from csj_ray.methods.ssfa.images.pictures import Entry, Files, ImageSet, VideoFrames
from csj_ray.parallel import Mapper
from csj_ray.plugins import imported
from csj_ray.storage import Location


class ImageLayout(NamedTuple):
    read: Callable[[Files, DataConfig], ImageSet]
    mark: str = ""  # a pattern for the path of a file by which "auto" knows it


IMAGE_LAYOUTS = {
    "norb": ImageLayout(raw_images.read_norb, r"smallnorb-.*-dat\.mat(\.gz)?"),
    "cifar100": ImageLayout(raw_images.read_cifar100, raw_images.CIFAR_NAMES),
    "kitti": ImageLayout(image_folders.read_kitti, image_folders.KITTI_FRAME),
    "sun397": ImageLayout(scenes_and_actions.read_sun397, r"[a-z]/.+/sun_[a-z]{16}\.jpg"),
    "voc_actions": ImageLayout(scenes_and_actions.read_voc, r"ImageSets/Action/train\.txt"),
    "frames": ImageLayout(image_folders.read_frames),
    "images": ImageLayout(image_folders.read_images),
}


def open_images(data: DataConfig, cache: Location, mapper: Mapper = map) -> ImageSet:
    check_settings(data, [*LAYOUTS, *IMAGE_LAYOUTS], own_too=True)
    layout = IMAGE_LAYOUTS.get(data.dataset)
    if ":" in data.dataset and not isinstance(own := imported(data.dataset, "layout"), Layout):
        layout = own
        if not isinstance(own, ImageLayout):
            raise UserError(f"'{data.dataset}' is neither a Layout nor an ImageLayout.")
    if layout or data.dataset == "auto":
        files = Files.below(root_folder(data, cache))
        if layout := layout or _recognised(files):
            return _read(layout, files, data)
    return _frames_of_videos(data, cache, mapper)


def _recognised(files: Files) -> ImageLayout | None:
    """None for videos, which may well have a few pictures beside them."""
    for layout in IMAGE_LAYOUTS.values():
        if layout.mark and files.named(layout.mark):
            return layout
    others = (path for path in files.stamps if not path.lower().endswith(".gif"))  # a picture too
    has_videos = any(re.search(VIDEO_SUFFIX + "$", path) for path in others)
    return None if has_videos else IMAGE_LAYOUTS["images"]


def _read(layout: ImageLayout, files: Files, data: DataConfig) -> ImageSet:
    if data.split != 1 and layout in IMAGE_LAYOUTS.values() and layout != IMAGE_LAYOUTS["sun397"]:
        raise UserError(f"{files.root} has no split {data.split}; leave the split at 1.")
    refuse_settings(data, "images", "columns", "score_on", "test_share")
    images = layout.read(files, data)
    if not any(entry.split == "train" for entry in images.entries):
        raise UserError(
            f"{files.root}, read as '{data.dataset}', has nothing to train on; unpack the dataset "
            "there, or choose another folder."
        )
    return images


def _frames_of_videos(data: DataConfig, cache: Location, mapper: Mapper) -> ImageSet:
    # Unlabelled videos get a test split too, later, so copies matter even without labels.
    dataset, entries = open_dataset(data, cache, mapper), []
    if not dataset.scored_split and data.find_copies is None:
        dataset = open_dataset(replace(data, find_copies=True), cache, mapper)
    tables = {"train": dataset.videos("train")}
    if dataset.scored_split:
        tables["test"] = dataset.scored_videos()
    if tables["train"].is_multilabel:
        note = "SSFA's classifier takes one label, so videos with several count as having none"
        dataset = replace(dataset, notes=(*dataset.notes, note))
    for split, table in tables.items():
        rows = table.rows.select(["path", "label", "group"]).to_pylist()
        for row, labels in zip(rows, table.label_sets(range(len(table))), strict=True):
            row["label"] = UNLABELLED if labels[1:] else row["label"]
        groups = [f"{split}{row['group']}" for row in rows]
        if dataset.origin != OFFICIAL:  # by names that last, and with copies together
            firsts = np.unique(table.sources, return_index=True)[1]
            groups = table.rows["source"].take(firsts[table.sources]).to_pylist()
        for row, group, video in zip(rows, groups, table.videos(range(len(table))), strict=True):
            frames, key = VideoFrames(video), video.info.frames_key
            entries.append(Entry(row["path"], split, row["label"], group, frames, key))
    left_out = [problem for table in tables.values() for problem in table.left_out]
    return ImageSet(dataset.classes, entries, left_out, dataset.account)
