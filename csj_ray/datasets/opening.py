"""From settings to a Dataset: list the folder, read the manifest, bring the index up to date."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import DataConfig
from csj_ray.datasets import account
from csj_ray.datasets.dataset import Dataset
from csj_ray.datasets.folder_rate import at_folder_rate, rate_notes
from csj_ray.datasets.index import update_index
from csj_ray.datasets.joining import usable_videos
from csj_ray.datasets.layouts.choice import LAYOUTS, OFFICIAL, TRIMMED, read_manifest
from csj_ray.datasets.layouts.list_search import OFFICIAL_LISTS, unread_files
from csj_ray.datasets.layouts.manifest import UNLABELLED, Manifest, entries
from csj_ray.datasets.listing import Listing, list_folder
from csj_ray.datasets.names import Integers, is_kept_aside, joined, source_videos
from csj_ray.datasets.splits.splitting import decide_splits
from csj_ray.datasets.table import VideoTable
from csj_ray.datasets.toy import stored_toy_set
from csj_ray.errors import UserError, suggestion
from csj_ray.parallel import Mapper
from csj_ray.storage import Location

SECONDS_PER_DRAW = 10.0  # as long as a clip of Kinetics
LONG_SECONDS = 30.0  # if all videos are shorter, they are clips, which count alike


def open_dataset(data: DataConfig, cache: Location, mapper: Mapper = map) -> Dataset:
    """Reads a dataset. `mapper` is called only for files that the cache does not know yet."""
    check_settings(data, LAYOUTS, own_too=True)
    if data.dataset == "toy":
        data = replace(data, dataset="ucf101", root=str(stored_toy_set(cache)))
    listed, manifest = _as_listed(data, cache, mapper)
    # A split whose folder is empty may well have had labels.
    labelled = [split for split, rows in manifest.splits.items() if not len(rows) or _labels(rows)]
    return decide_splits(listed, labelled, manifest.doubts, data, cache, mapper)


def find_videos(
    root: Location, cache: Location, mapper: Mapper = map, folder_fps: float | None = None
) -> VideoTable:
    """Every usable video below a folder, however many others are broken."""
    data = DataConfig(str(root), "folder", max_missing=1, folder_fps=folder_fps)
    return _as_listed(data, cache, mapper)[0].videos("train")


def _as_listed(data: DataConfig, cache: Location, mapper: Mapper) -> tuple[Dataset, Manifest]:
    listing = list_root(data, cache)
    root, (layout, manifest) = listing.root, read_manifest(listing, data)
    if data.official and layout not in OFFICIAL:
        raise UserError(
            f"The recipe needs a dataset's official lists, but {root} has none, and would be read "
            f"as '{layout}'; put them there or give them as data.annotations, or set "
            "data.official=false for scores that cannot be held against the paper's."
        )
    unlisted, reasons = _unlisted(listing, manifest, data)
    paths = listing.paths.take(usable := unlisted[pc.is_null(reasons).to_numpy(False)])
    tables = {
        split: manifest.splits[split]
        for split in sorted(manifest.splits, key=lambda split: (split != "train", split))
    } | {"": entries(paths, usable, UNLABELLED, source_videos(paths))}
    files = np.concatenate([table["file"] for table in tables.values()])
    index, index_rows = update_index(listing, files[files >= 0], cache, mapper)
    index = at_folder_rate(index, data)
    splits = usable_videos(root, tables, index, index_rows, data, manifest.may_be_trimmed)
    rest, lists = splits.pop(""), manifest.lists or []
    trained = _labels(tables["train"]) if "train" in tables else set()
    pretrained_on = filter(None, (splits.get("train"), rest))
    is_of_clips = layout in TRIMMED or all(t.seconds.max() < LONG_SECONDS for t in pretrained_on)
    dataset = Dataset(
        root,
        layout,
        manifest.classes,
        splits,
        data.max_missing,
        scored_split=None,
        origin=account.OFFICIAL if layout in OFFICIAL else account.USER,
        unlisted=rest,
        untrained={
            split: [manifest.classes[label] for label in sorted(others)]
            for split in splits
            if trained and (others := _labels(tables[split]) - trained)
        },
        lists=from_root(root, lists),
        unread=from_root(root, unread_files(listing, lists)),
        other_files=listing.other_files,
        notes=(*manifest.notes, *rate_notes(listing, data)),
        seconds_per_draw=data.seconds_per_draw or (None if is_of_clips else SECONDS_PER_DRAW),
    )
    paths = listing.paths.take(unlisted).filter(pc.is_valid(reasons))
    dataset = dataset.passing_over(paths, reasons.drop_null())
    broken = joined("in no list, and broken: ", rest.unusable["reason"])
    return dataset.passing_over(rest.unusable["path"], broken), manifest


def _unlisted(listing: Listing, manifest: Manifest, data: DataConfig) -> tuple[Integers, pa.Array]:
    """The rows of the files that no list names, and why not to pretrain on each, or null."""
    is_unlisted = np.ones(len(listing.paths) + 1, bool)  # the last stands for missing files
    for table in manifest.splits.values():
        is_unlisted[table["file"].to_numpy()] = False
    rows = np.flatnonzero(is_unlisted[:-1])
    if not len(rows) or not (not data.official if data.unlisted is None else data.unlisted):
        return rows, pa.repeat("in no list", len(rows))
    train = manifest.splits["train"]["file"].to_numpy() if "train" in manifest.splits else rows[:0]
    aside = is_kept_aside(
        listing.paths.take(rows), listing.paths.take(train[train >= 0]), data.names
    )
    reasons = pc.if_else(aside, "in no list, and in a folder for scoring", None)
    if manifest.links is not None:
        reasons = pc.if_else(manifest.links[rows], "a link to another video", reasons)
    return rows, reasons


def from_root(root: Location, files: Iterable[Location]) -> tuple[str, ...]:
    return tuple(
        posixpath.relpath(file.path, root.path) if file.origin == root.origin else str(file)
        for file in files
    )


def check_settings(data: DataConfig, layouts: Iterable[str], own_too: bool = False) -> None:
    """With `own_too`, the dataset may be a user's own layout, as "module:NAME"."""
    known = ["auto", "toy", *layouts]
    if data.dataset not in known and not (own_too and ":" in data.dataset):
        raise UserError(f"There is no dataset '{data.dataset}'; {suggestion(data.dataset, known)}")
    if not 0 <= data.max_missing <= 1:
        raise UserError(f"data.max_missing is {data.max_missing}; choose a share from 0 to 1.")
    if not 0 <= (data.test_share or 0) <= 0.9:
        raise UserError(f"data.test_share is {data.test_share}; choose a share from 0 to 0.9.")
    if data.dataset == "toy" and data.root:
        raise UserError(
            f"The toy dataset is generated, not read from '{data.root}'; set "
            "data.dataset=auto to use that folder."
        )


def refuse_settings(data: DataConfig, what: str, *names: str) -> None:
    """For layouts that have no use for some of the settings."""
    for name in names:
        if getattr(data, name) and getattr(data, name) != getattr(DataConfig(), name):
            raise UserError(f"data.{name} does not apply to {what}; leave it out.")


def root_folder(data: DataConfig, cache: Location) -> Location:
    if not data.root:
        raise UserError("No dataset is given; set data.root to its folder.")
    root = Location.of(data.root)
    if not root.is_dir():
        state = "is a file" if root.exists() else "does not exist"
        raise UserError(f"The dataset folder {root} {state}; give the folder of the videos.")
    if cache.is_inside(root):
        raise UserError(
            f"The cache {cache} is inside the dataset folder {root}, which is never written to; "
            "choose another cache folder."
        )
    return root


def list_root(data: DataConfig, cache: Location) -> Listing:
    listing = list_folder(root := root_folder(data, cache))
    is_for_lists = not len(listing.paths) and re.fullmatch(OFFICIAL_LISTS, root.name)
    if is_for_lists and data.dataset != "folder" and not cache.is_inside(root.parent):
        return list_folder(root.parent)
    return listing


def _labels(entries: pa.Table) -> set[int]:
    has_several = "labels" in entries.column_names
    labels = pc.list_flatten(entries["labels"]) if has_several else entries["label"]
    return set(pc.unique(labels).to_pylist()) - {UNLABELLED}
