"""A dataset for segmentation: long videos, or their feature files, with every frame's label."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from csj_ray.config.data import DataConfig
from csj_ray.datasets.account import OFFICIAL, USER
from csj_ray.datasets.dataset import Dataset
from csj_ray.datasets.folder_rate import at_folder_rate, rate_notes
from csj_ray.datasets.index import update_index
from csj_ray.datasets.listing import Listing
from csj_ray.datasets.opening import check_settings, from_root, list_root, refuse_settings
from csj_ray.datasets.splits.splitting import without_overlap
from csj_ray.datasets.table import VideoTable
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.config import FEATURE_FILES
from csj_ray.tasks.segmentation.data.feature_files import index_features
from csj_ray.tasks.segmentation.data.frame_labels import Runs
from csj_ray.tasks.segmentation.data.layouts import (
    is_breakfast,
    is_named_as_in_breakfast,
    is_public,
    person,
    read_breakfast,
    read_mstcn,
    video_name,
)
from csj_ray.tasks.segmentation.data.recordings import LongVideos
from csj_ray.tasks.segmentation.data.times_table import open_times_table
from csj_ray.tasks.segmentation.data.toy import stored_long_toy_set

LAYOUTS = ("mstcn", "breakfast", FEATURE_FILES)
OF_TABLES = ("list", "epic", "activitynet")

_Files = Mapping[str, dict[str, Any]]  # by a video's name: its row of an index, with its `path`


def open_long_videos(data: DataConfig, cache: Location, mapper: Mapper = map) -> Dataset:
    """A dataset whose splits, "train" and the scored one, are `LongVideos`."""
    check_settings(data, (*LAYOUTS, *OF_TABLES), own_too=True)
    if data.dataset == "toy":
        data = replace(data, dataset="mstcn", root=str(stored_long_toy_set(cache)))
    listing = list_root(data, cache)
    root, paths = listing.root, sorted(listing.paths.to_pylist())
    lists = Location.of(data.annotations) if data.annotations else root
    has_bundles = (lists / "groundTruth").is_dir()
    layout = data.dataset
    if layout == "auto":
        has_only_features = not paths and (root / "features").is_dir()
        layout = FEATURE_FILES if has_only_features else "mstcn" if has_bundles else layout
    if layout == "auto" and any(map(is_named_as_in_breakfast, paths)):
        layout = "breakfast"
    if layout not in LAYOUTS:
        return open_times_table(data, cache, mapper)
    refuse_settings(
        data, f"the layout '{layout}'", "columns", "names", "score_on", "test_share", "multilabel"
    )
    if layout == "breakfast":
        annotations = read_breakfast(root, paths, data)
    else:
        annotations = read_mstcn(lists, data.split)

    truths = annotations.splits["train"] | annotations.splits["test"]
    if layout != FEATURE_FILES:
        files = _videos(listing, truths, data, cache, mapper)
    elif (root / "features").is_dir():
        frames = {name: runs.frames for name, runs in truths.items()}
        found = index_features(root / "features", frames, cache, mapper)
        files = {name: row | {"path": f"features/{name}.npy"} for name, row in found.items()}
    else:
        raise UserError(f"{root} has no features folder; add it, or set data.dataset=auto.")
    splits = {side: _table(root, its, files) for side, its in annotations.splits.items()}
    origin = OFFICIAL if layout == "breakfast" or is_public(truths) else USER
    dataset = Dataset(
        root, layout, annotations.classes, splits, data.max_missing, "test", origin=origin
    )
    dataset = replace(
        dataset, lists=from_root(root, annotations.lists), notes=tuple(rate_notes(listing, data))
    )
    unlisted = sorted(set(paths) - {file["path"] for file in files.values()})
    dataset = dataset.passing_over(pa.array(unlisted, pa.string()), "in no list")
    return (
        without_overlap(dataset, "test", copy="digest", unit="digest")
        if all(splits.values())
        else dataset
    )


def _videos(
    listing: Listing, names: Iterable[str], data: DataConfig, cache: Location, mapper: Mapper
) -> _Files:
    paths: list[str] = listing.paths.to_pylist()
    offered: dict[str, list[int]] = {}
    for row in sorted(range(len(paths)), key=paths.__getitem__):
        offered.setdefault(_loosely(video_name(paths[row])), []).append(row)
    chosen = {}
    for name in names:
        if rows := offered.get(_loosely(name)):
            chosen[name], one, other = rows[0], paths[rows[0]], paths[rows[-1]]
            are_eyes = is_breakfast(one) and one.replace("_ch0.", "_ch1.") == other
            if one != other and not are_eyes:
                raise UserError(
                    f"The video '{name}' could be '{one}' or '{other}' in {listing.root}; "
                    "remove one."
                )
    index, places = update_index(listing, np.array(list(chosen.values()), np.int64), cache, mapper)
    index = at_folder_rate(index, data)
    return {name: index.slice(places[row], 1).to_pylist()[0] for name, row in chosen.items()}


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()


def _table(root: Location, truths: Mapping[str, Runs], files: _Files) -> VideoTable:
    rows, lost_paths, reasons = [], [], []
    people: dict[str, int] = {}
    for name in sorted(truths):
        file = files.get(name, {"path": name, "reason": "missing"})
        if file.get("reason"):
            lost_paths.append(file["path"])
            reasons.append(file["reason"])
        else:
            group = people.setdefault(person(name), len(people))
            rows.append(file | {"name": name, "label": 0, "group": group})
    unusable = pa.table({"path": lost_paths, "reason": reasons})
    return LongVideos(root, pa.Table.from_pylist(rows), unusable, truths)
