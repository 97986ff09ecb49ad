"""The text files that may be a dataset's lists."""

import re
from collections.abc import Collection

import pyarrow.compute as pc

from csj_ray.datasets.listing import TEXT_SUFFIX, Listing, list_folder
from csj_ray.datasets.names import stems
from csj_ray.storage import Location

# The folders that the official lists unpack to, and the others that lists are usually put in.
OFFICIAL_LISTS = (
    "ucfTrainTestlist|UCF101TrainTestSplits.*|testTrainMulti_7030_splits|test_train_splits"
)
_LIST_FOLDER = re.compile(OFFICIAL_LISTS + "|annotations?|splits?", re.IGNORECASE)


def texts_in(listing: Listing) -> list[Location]:
    return [file for file in _possible_lists(listing) if re.search(TEXT_SUFFIX + "$", file.name)]


def unread_files(listing: Listing, read: Collection[Location]) -> list[Location]:
    return [file for file in _possible_lists(listing) if file not in read]


def _possible_lists(listing: Listing) -> list[Location]:
    """All but the captions and other notes that are named after a video."""
    subjects = stems(pc.replace_substring_regex(listing.texts, r"(\.info)?\.\w+$", ""))
    videos = stems(listing.paths) if len(subjects) else subjects
    notes = pc.is_in(subjects, videos.filter(pc.is_in(videos, subjects)))
    return [
        listing.root / path for path in sorted(listing.texts.filter(pc.invert(notes)).to_pylist())
    ]


def texts_nearby(root: Location) -> list[Location]:
    """Those in the folder above the root, and in any folder for lists that is beside it."""
    beside = _beside(root) or _beside(root.parent)  # an archive unpacked into a folder of its own
    texts = []
    for file in beside:
        if re.search(TEXT_SUFFIX + "$", file.name):
            texts.append(file)
        elif _LIST_FOLDER.fullmatch(file.name) and file.is_dir():
            texts += texts_in(list_folder(file))
    return texts


def _beside(folder: Location) -> list[Location]:
    if not folder.is_local and "/" not in folder.path:
        return []  # a bucket
    try:
        files = folder.parent.children()
    except OSError:  # leave to read a folder need not extend to the one above it
        return []
    return [file for file in files if file != folder and not file.name.startswith(".")]
