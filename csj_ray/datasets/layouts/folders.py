"""Datasets without lists: class folders, and a plain folder of videos."""

import posixpath
import re
import unicodedata
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import SplitNames
from csj_ray.datasets.layouts.manifest import UNLABELLED, DatasetFiles, Manifest, entries
from csj_ray.datasets.names import (
    FOLD_WORD,
    SPLIT_WORD,
    VAGUE_SPLIT,
    positions,
    source_videos,
    split_named,
    words,
)
from csj_ray.errors import UserError

_NO_CLASS = "(?i:un_?-?labell?ed|no_?-?labels?)"  # such a folder's videos are in no split


def read_folder(source: DatasetFiles) -> Manifest:
    paths = source.listing.paths
    table = entries(paths, np.arange(len(paths)), UNLABELLED, source_videos(paths))
    return Manifest((), {"train": table})


def read_classes(source: DatasetFiles) -> Manifest:
    """CLASS/video, SPLIT/CLASS/video or CLASS/SPLIT/video. A split may also have no classes."""
    paths, names = source.listing.paths, source.data.names
    first, rest = _first_folders(_unwrapped(paths))
    _refuse_strays(source, paths, first)
    second = _first_folders(rest)[0]
    in_no_class = np.asarray(pc.match_substring_regex(first, f"^{_NO_CLASS}$"))
    outer, inner = (pc.unique(f.filter(~in_no_class)).to_pylist() for f in (first, second))
    parts, sides, labelled = {"train": np.flatnonzero(~in_no_class)}, None, first
    if _are_splits(outer, names):
        sides, labelled, folders = first, second, outer
    elif _are_splits(inner, names):
        sides, folders = second, inner
    if source.data.dataset == "auto" and sides is not first:
        _refuse_doubtful_classes(source, outer, first, second)
    if sides is not None:
        in_no_class = in_no_class | np.asarray(pc.match_substring_regex(second, f"^{_NO_CLASS}$"))
        parts = {
            split: np.flatnonzero(np.asarray(pc.equal(sides, folder)) & ~in_no_class)
            for split, folder in _split_folders(source, folders).items()
        }
    spellings = _spellings({split: labelled.take(rows) for split, rows in parts.items()})
    classes = sorted(set(spellings.values()))
    known = pa.array(list(spellings), labelled.type)
    numbers = np.array([*(classes.index(name) for name in spellings.values()), UNLABELLED])
    tables = {}
    for split, rows in parts.items():
        listed, labels = paths.take(rows), numbers[positions(labelled.take(rows), known)]
        if labels.max(initial=UNLABELLED) >= 0:
            _refuse_strays(source, listed, labelled.take(rows))
        tables[split] = entries(listed, rows, labels, source_videos(listed))
    for split in _emptied_splits(source) - tables.keys():
        tables[split] = tables["train"].schema.empty_table()
    notes = [f"the folder '{a}' is the class '{b}'" for a, b in spellings.items() if a != b]
    return Manifest(tuple(classes), tables, notes=tuple(notes))


def has_class_folders(paths: pa.Array, names: SplitNames | None = None) -> bool:
    folders = pc.unique(_first_folders(_unwrapped(paths))[0]).to_pylist()
    return not all(re.fullmatch(_NO_CLASS, name) for name in folders) and (
        "" not in folders
        or any(re.fullmatch(SPLIT_WORD, name.lower()) for name in folders)
        or _are_splits(folders, names)
    )


def _spellings(folders: dict[str, pa.Array]) -> dict[str, str]:
    """Each class folder's class. Another split may spell a training class a little otherwise."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())

    trained = pc.unique(folders["train"]).to_pylist()
    alike = Counter(map(plain, trained))
    usual = {plain(name): name for name in trained if alike[plain(name)] == 1}
    found = {name for names in folders.values() for name in pc.unique(names).to_pylist()}
    return {name: usual.get(plain(name), name) for name in sorted(found) if name}


def _emptied_splits(source: DatasetFiles) -> set[str]:
    """Splits with a folder but no videos, as when it is not mounted."""
    paths, root = source.listing.paths, source.listing.root
    shared = PurePosixPath(_shared_folder(paths))
    if split_named(shared.name) == "train":
        shared = shared.parent
    beside = (root / str(shared) if shared.name else root).children()
    names = (folder.name.lower() for folder in beside if folder.is_dir())
    return {str(split_named(name)) for name in names if re.fullmatch(SPLIT_WORD, name)}


def _refuse_doubtful_classes(
    source: DatasetFiles, folders: list[str], first: pa.Array, second: pa.Array
) -> None:
    """A folder of videos may be the class "train". Two such names, or folders in one, are not."""
    sign = rf"{SPLIT_WORD}|{VAGUE_SPLIT}|{FOLD_WORD}[\s_-]?\d+"
    named = [name for name in folders if re.fullmatch(sign, words(name))]
    nested = pc.unique(first.filter(pc.not_equal(second, ""))).to_pylist()
    doubtful = [
        name for name in named if name in nested or len(named) > 1 or name.lower() != "train"
    ]
    if doubtful:
        other = next((n for n in [*sorted(named), *folders] if n != doubtful[0]), "unlabelled")
        raise UserError(
            f"The folders '{doubtful[0]}' and '{other}' in {source.listing.root} could be splits "
            "or classes; name the splits, as in data.names.train=FOLDER data.names.test=FOLDER, "
            "give one as the root, or set data.dataset=classes if they are classes."
        )


def _shared_folder(paths: pa.Array) -> str:
    ends = [posixpath.dirname(end.as_py()) for end in pc.min_max(paths).values()]
    return str(posixpath.commonpath(ends))


def _unwrapped(paths: pa.Array) -> pa.Array:
    """Drops the folders that hold everything, such as the one that an archive unpacks to."""
    shared = _shared_folder(paths)
    return pc.utf8_slice_codeunits(paths, len(shared) + 1) if shared else paths


def _first_folders(paths: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each path's first folder, or "", and the rest of it."""
    parts = pc.split_pattern(paths, "/", max_splits=1)
    nested = pc.greater(pc.list_value_length(parts), 1)
    rest = parts.values.take(np.asarray(parts.offsets)[1:] - 1)
    return pc.if_else(nested, pc.list_element(parts, 0), ""), rest


def _are_splits(folders: list[str], names: SplitNames | None) -> bool:
    named = {split_named(folder, names) for folder in folders}
    return "train" in named and bool(named & {"val", "test"})


def _split_folders(source: DatasetFiles, folders: list[str]) -> dict[str, str]:
    splits: dict[str, str] = {}
    for folder in sorted(folders):
        if not (split := split_named(folder, source.data.names)):
            what = f"The folder '{folder}'" if folder else "A video in no split's folder"
            raise UserError(
                f"{what} lies beside the splits of {source.listing.root}; move it away, move it "
                "into a folder called 'unlabelled' to pretrain on it, or name its split, as in "
                "data.names.val=FOLDER."
            )
        if splits.setdefault(split, folder) != folder:
            raise UserError(
                f"Both '{splits[split]}' and '{folder}' in {source.listing.root} could be the "
                f"{split} split; move one, or name its split as in data.names.test=FOLDER."
            )
    return splits


def _refuse_strays(source: DatasetFiles, paths: pa.Array, folders: pa.Array) -> None:
    if stray := pc.min(paths.filter(pc.equal(folders, ""))).as_py():
        raise UserError(
            f"'{stray}' in {source.listing.root} is not in a class folder; move it into one, or "
            "choose the dataset 'folder', which has no labels."
        )
