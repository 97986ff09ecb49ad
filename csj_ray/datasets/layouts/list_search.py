"""The text files that may be a dataset's lists."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.layouts.json_tables import JSON_SUFFIX
from csj_ray.datasets.listing import TEXT_SUFFIX, VIDEO_SUFFIX, Listing, list_folder
from csj_ray.datasets.names import file_names, loosely, split_named, stems
from csj_ray.datasets.text import head
from csj_ray.storage import Location

# The folders that the official lists unpack to, and the others that lists are usually put in.
OFFICIAL_LISTS = (
    "ucfTrainTestlist|UCF101TrainTestSplits.*|testTrainMulti_7030_splits|test_train_splits"
)
_LIST_FOLDER = re.compile(OFFICIAL_LISTS + "|(.*-)?(annotations?|labels)|splits?", re.IGNORECASE)
LIST_SUFFIX = f"(?:{TEXT_SUFFIX}|{JSON_SUFFIX})"
MOST_EXAMINED = 200  # files that are not named as lists, those nearest the root first


def texts_in(listing: Listing) -> list[Location]:
    return [file for file in _possible_lists(listing) if re.search(LIST_SUFFIX + "$", file.name)]


def unread_files(listing: Listing, read: Collection[Location]) -> list[Location]:
    return [file for file in _possible_lists(listing) if file not in read]


def nearest(files: list[Location]) -> list[Location]:
    return sorted(files, key=lambda file: file.path.count("/"))[:MOST_EXAMINED]


def has_ids(file: Location, listing: Listing) -> bool:
    """Whether at least half of its first rows name a video without its suffix."""
    text = head(file).decode(errors="replace")
    rows = text.split("}" if "}" in text else "," if text.startswith("[") else "\n")
    cells = [
        {*re.findall(r"[\w-]+", row), *(cell.strip() for cell in re.split(r'[,;|\t/"]', row))}
        for row in rows
        if re.search(r"\w", row)
    ]
    every = pa.array(sorted(set().union(*cells)), pa.large_string())
    titles = loosely(file_names(listing.paths))
    titles = pa.concat_arrays([titles, pc.replace_substring_regex(titles, "^v_", "")])
    known = set(every.filter(pc.is_in(loosely(every), titles)).to_pylist())
    # A video's annotations may be nested in its record.
    return bool(known) and (2 if "}" not in text else 50) * sum(
        bool(its & known) for its in cells
    ) >= len(cells)


def is_bare_split(file: Location) -> bool:
    """Whether it is a split's list that only names videos, so that a table must say the rest."""
    if not (split_named(file.name) and re.search(TEXT_SUFFIX + "$", file.name)):
        return False
    *rows, last = head(file).decode("utf-8-sig", "replace").split("\n")
    bare = rf'\s*([^\s,;|]*|[^,;|\t]*{VIDEO_SUFFIX}"?|#.*)\s*'
    return all(re.fullmatch(bare, row) for row in rows or [last])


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
        if re.search(LIST_SUFFIX + "$", file.name):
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
