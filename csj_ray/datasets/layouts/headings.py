"""The usual headings of a table's columns, and headers that could pass for titles or comments."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from csj_ray.datasets.layouts.times import TIME, has_times
from csj_ray.datasets.listing import VIDEO_SUFFIX
from csj_ray.datasets.names import SPLIT_WORD
from csj_ray.datasets.text import MAX_TITLE_LINES, Lines, heading_key

PATH_HEADINGS = (
    r"(video|clip|file)s?(_?(file_?)?(name|path))?|path",
    r"(video|clip|file|youtube)_?u?id|vid|recording(_?(id|name))?",
    "id",
)
_ID = r"s?(_?(id|name|index|idx|no|num|number|key|code|uu?id))?"
LABEL_HEADING = rf"(label|class|category|action|target|tag){_ID}"
SPLIT_HEADING = (
    rf"(.*_)?(split|subset|set|partition|phase|k?fold|h[eo]ld_?out)(_.*|\d+|{_ID})"
    rf"|(is_?)?{SPLIT_WORD}"
)
_GROUP_WORD = (
    "group|grp|subject|subj|person|participant|patient|actor|speaker|signer|performer|recording"
    "|(source|original|parent)_?video"
)
GROUP_HEADING = f"({_GROUP_WORD}){_ID}"
# These may name a source or something else, as "source" may be a film or "youtube".
PERHAPS_GROUP = (
    rf"(.*_)?({_GROUP_WORD}|source|cam|camera|session|scene|take|trial|user|channel|uploader|author"
    r"|site|location|movie|film|episode|match|game|player|driver|animal|individual)"
    rf"{_ID}(_.*)?|(.*_|video|youtube|p|uu?)?id"
)
_DELIMITERS = ",;\t|"


def with_plain_header(raw: Lines) -> tuple[Lines, str | None]:
    """The cleaned lines, and the heading of their paths if only its place tells which that is.

    A header that was dropped would leave its columns to be told by the form of their cells.
    """
    top = [(row, line) for row, line in enumerate(raw.text[:MAX_TITLE_LINES].to_pylist()) if line]
    for (row, line), (_, below) in pairwise(top):
        header = line.lstrip("# ").rstrip()
        delimiter = max(_DELIMITERS, key=header.count) if set(_DELIMITERS) & set(header) else None
        cells = [cell.strip(' "') for cell in header.split(delimiter)]
        if _are_values(cells):
            continue
        keys = [heading_key(cell) for cell in cells]
        paths = [key for key in keys if re.fullmatch("|".join(PATH_HEADINGS), key)]
        if not _heads(keys, below.split(delimiter)) or not (delimiter or paths or "name" in keys):
            continue
        text = pc.if_else(np.arange(len(raw.text)) == row, header, raw.text)
        lines = replace(raw, text=text).cleaned()
        if not delimiter:
            lines = replace(lines, text=pc.replace_substring_regex(lines.text, " +", "\t"))
            tabs = pc.count_substring(lines.text, "\t").to_numpy()[lines.numbers > row]
            if (tabs != len(keys) - 1).any():  # names with spaces in them
                break
        return lines, None if paths else next(filter(None, keys))
    return _tabbed(raw.cleaned()), None


def _heads(keys: list[str], below: list[str]) -> bool:
    """Whether these are the headings of that row, and name more than a path and a label."""
    if len(keys) != len(below) or not _are_values(below):
        return False
    known = f"{GROUP_HEADING}|split|subset|fold" + f"|{LABEL_HEADING}" * (len(keys) > 2)
    return any(re.fullmatch(known, key) for key in keys[1:]) or has_times(" ".join(keys[1:]))


def _are_values(cells: list[str]) -> bool:
    has_number = any(re.fullmatch(TIME, cell.strip(' "')) for cell in cells[1:])
    return has_number or any(re.search(VIDEO_SUFFIX + r"\b", cell) for cell in cells)


def _tabbed(lines: Lines) -> Lines:
    """Only a header can say in which order times and labels come, so spaces may part its cells."""
    for line in lines.text[:MAX_TITLE_LINES].to_pylist():
        has_path = any(re.fullmatch("|".join(PATH_HEADINGS), word) for word in line.lower().split())
        if has_path and re.fullmatch(r"\w+( +\w+)+", line) and has_times(line):
            return replace(lines, text=pc.replace_substring_regex(lines.text, " +", "\t"))
    return lines
