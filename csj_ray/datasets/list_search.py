"""The text files that may be a dataset's lists."""

import re

import pyarrow.compute as pc

from csj_ray.config.data import DataConfig
from csj_ray.datasets.columns import GROUP_HEADING, SPLIT_HEADING
from csj_ray.datasets.listing import TEXT_SUFFIX, VIDEO_SUFFIX, Listing, list_folder
from csj_ray.datasets.names import SPLIT_WORD, VAGUE_SPLIT, stems
from csj_ray.datasets.text import MAX_TITLE_LINES, head, heading_key
from csj_ray.errors import UserError
from csj_ray.storage import Location

# The folders that the official lists unpack to, and the others that lists are usually put in.
OFFICIAL_LISTS = (
    "ucfTrainTestlist|UCF101TrainTestSplits.*|testTrainMulti_7030_splits|test_train_splits"
)
_LIST_FOLDER = re.compile(OFFICIAL_LISTS + "|annotations?|splits?", re.IGNORECASE)
_MOST_EXAMINED = 200  # unread text files, those nearest the root first


def texts_in(listing: Listing) -> list[Location]:
    """All but the captions and other notes that are named after a video."""
    subjects = stems(pc.replace_substring_regex(listing.texts, TEXT_SUFFIX + "$", ""))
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


def refuse_unread_splits(listing: Listing, data: DataConfig, read: list[Location]) -> None:
    """A file that is not taken for a list may still say which videos to keep apart."""
    given = Location.of(data.annotations) if data.annotations else None
    if given and not given.is_dir():
        return
    unread = [f for f in texts_in(list_folder(given) if given else listing) if f not in read]
    for file in sorted(unread, key=lambda file: file.path.count("/"))[:_MOST_EXAMINED]:
        if sign := _sign_of_splits(file):
            raise UserError(
                f"{file} is not read as a list, but it names videos and has '{sign}' in it; give "
                "it as data.annotations, name its split as in data.names.test=NAME, or pass it "
                f"over with data.dataset={'list' if read else 'classes (or folder)'}."
            )


def _sign_of_splits(file: Location) -> str | None:
    text = head(file).decode(errors="replace")
    if not re.search(VIDEO_SUFFIX + r"\b", text):
        return None
    if vague := re.search(VAGUE_SPLIT, file.name.lower()):
        return vague[0]
    for number, line in enumerate(text.splitlines()):
        cells = [heading_key(cell.strip(' "\ufeff')) for cell in re.split(r"[,;|\t]", line)]
        is_header = number < MAX_TITLE_LINES and not re.search(VIDEO_SUFFIX + r"\b", line)
        pattern = f"{SPLIT_HEADING}|{GROUP_HEADING}" if is_header else SPLIT_WORD
        for cell in cells if len(cells) > 1 else line.split()[1:] * (not is_header):
            if re.fullmatch(pattern, cell):
                return cell
    return None


def _beside(folder: Location) -> list[Location]:
    if not folder.is_local and "/" not in folder.path:
        return []  # a bucket
    try:
        files = folder.parent.children()
    except OSError:  # leave to read a folder need not extend to the one above it
        return []
    return [file for file in files if file != folder and not file.name.startswith(".")]
