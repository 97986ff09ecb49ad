"""A file that is not taken for a list may still say which videos to keep apart."""

import re
from collections.abc import Callable
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import DataConfig
from csj_ray.datasets.layouts.headings import GROUP_HEADING, SPLIT_HEADING
from csj_ray.datasets.layouts.list_search import LIST_SUFFIX, nearest, unread_files
from csj_ray.datasets.layouts.manifest import Manifest
from csj_ray.datasets.listing import TEXT_SUFFIX, VIDEO_SUFFIX, Listing, list_folder
from csj_ray.datasets.names import (
    FOLD_WORD,
    SPLIT_WORD,
    VAGUE_SPLIT,
    file_names,
    split_named,
    stems,
    words,
)
from csj_ray.datasets.text import MAX_TITLE_LINES, head, heading_key
from csj_ray.errors import UserError
from csj_ray.storage import Location

_BETWEEN_CELLS = r"[,;|\t:{}\[\]]"


def refuse_unread_splits(listing: Listing, data: DataConfig, manifest: Manifest) -> None:
    given, read = Location.of(data.annotations) if data.annotations else None, manifest.lists or []
    if given and not given.is_dir():
        return
    has_splits = bool(manifest.splits.keys() - {"train"})
    titles = cache(lambda: pc.utf8_lower(stems(file_names(listing.paths))))
    unread = unread_files(list_folder(given) if given else listing, read)
    for file in nearest(unread):
        is_text = bool(re.search(TEXT_SUFFIX + "$", file.name))
        # Beside splits that were read, a table in another format is likely those again.
        sign = _sign_of_splits(file, has_splits, titles) if is_text or not has_splits else None
        if not is_text and split_named(file.name) not in (None, *manifest.splits):
            sign = sign or _sign_of_splits(file, False, titles)
        if sign:
            is_read = re.search(LIST_SUFFIX + "$", file.name)
            remedy = "give it" if is_read else "save it as a CSV of path,label,split and give that"
            raise UserError(
                f"{file} is not read as a list, but '{sign}' suggests that it keeps some videos "
                f"apart; {remedy} as data.annotations, name its split as in "
                "data.names.test=NAME, or pass it over with "
                f"data.dataset={'list' if read else 'classes (or folder)'}."
            )


def _sign_of_splits(file: Location, has_splits: bool, titles: Callable[[], pa.Array]) -> str | None:
    """`titles` gives the videos' names, in lower case and without folders or suffixes."""
    named = re.search(VAGUE_SPLIT, words(file.name))
    if not has_splits:
        pattern = FOLD_WORD if split_named(file.name) in (None, "train") else SPLIT_WORD
        named = named or re.search(pattern, words(file.name))
    if not re.search(LIST_SUFFIX + "$", file.name):
        return named and named[0]
    lines = head(file).decode(errors="replace").splitlines()
    parts = [set(re.findall(r"[\w-]+", line)) for line in lines]
    every = pa.array(sorted(set().union(*parts)), pa.large_string())
    known = set() if has_splits else set(every.filter(pc.is_in(every, titles())).to_pylist())
    has_video = [
        bool(its & known or re.search(VIDEO_SUFFIX + r"\b", line))
        for line, its in zip(lines, parts, strict=True)
    ]
    if not any(has_video):
        return None
    if named:
        return named[0]
    for number, line in enumerate(lines):
        cells = [heading_key(cell.strip(' "\ufeff')) for cell in re.split(_BETWEEN_CELLS, line)]
        is_header = number < MAX_TITLE_LINES and not has_video[number]
        pattern = f"{SPLIT_HEADING}|{GROUP_HEADING}" if is_header else SPLIT_WORD
        for cell in cells if len(cells) > 1 else line.split()[1:] * (not is_header):
            if re.fullmatch(pattern, cell):
                return cell
    return None
