"""Lists without a header, whose columns are known by the form of their lines."""

from collections.abc import Callable, Iterator
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import FOLDER_LABEL, NO_COLUMN, DataConfig
from csj_ray.datasets.layouts.columns import ROLES, Table
from csj_ray.datasets.layouts.times import TIME
from csj_ray.datasets.listing import VIDEO_SUFFIX
from csj_ray.datasets.names import marked_for_scoring
from csj_ray.datasets.text import SEPARATOR, WHOLE_NUMBER, Lines, unquoted
from csj_ray.errors import UserError

_FILE = rf'(?P<path>[^\t]+?{VIDEO_SUFFIX})"?'
_ID = r"(?P<path>[^\t,;|]+?)"
_SPACE, _DELIMITER = r'"?[\s\p{Z}]+"?', r'"?[\s\p{Z}]*[,;|][\s\p{Z}]*"?'
_TEXT = r'"[^"]*"|[^\t,;|"]'
_START, _END = f"(?P<start>{TIME})", f"(?P<end>{TIME})"
# What follows the path in toolkits' lists.
_FORMS = {
    "PATH LABEL START END": (rf"(?P<label>{_TEXT}+?)", _START, _END),
    "PATH START END LABEL": (_START, _END, rf"(?P<label>{_TEXT}+)"),
    "PATH 0 -1": (r"0(?:\.0+)?", r"-1(?:\.0+)?"),
    "PATH FRAMES LABEL": (f"(?P<frames>{WHOLE_NUMBER})", f"(?P<label>{WHOLE_NUMBER}|-1)"),
}
_SEVERAL = r'[ \t]+(?P<label>[^\t,;|"]+(?:,[^\s,;|"][^\t,;|"]*)*)'  # a.mp4 run,jump
_ONE = "a video's path and one label"


def read_headerless(lines: Lines, data: DataConfig, is_video: Callable[[pa.Array], bool]) -> Table:
    """`is_video` says whether any of some paths is a video's. It finds where an id ends."""
    for role in ROLES:
        name = (getattr(data.columns, role) or "").lower()
        if name not in ("", FOLDER_LABEL if role == "label" else NO_COLUMN):
            raise UserError(
                f"{lines.file} has no header with a column of paths, so data.columns.{role}={name} "
                "cannot apply; add a header, or set data.columns.path."
            )
    has_suffixes = bool(lines.matching(VIDEO_SUFFIX + r"\b").any())
    fitting = []
    for form, pattern in _forms(lines, has_suffixes, bool(data.multilabel)):
        found = pc.extract_regex(lines.text[:1000], f"^{SEPARATOR}*{pattern}{SEPARATOR}*$")
        if form == _ONE or 2 * found.null_count <= len(found):
            fitting.append((form, pattern))
            if has_suffixes or is_video(unquoted(found.drop_null().field("path"))):
                break
    else:
        fitting = fitting[:1]
    form, pattern = fitting[-1]
    lines, found = lines.records(pattern, f"{form} (or a header that data.columns.path names)")
    cells = {role: unquoted(column) for role, column in found.items()}
    if "label" in cells and (marked := marked_for_scoring(cells["label"])):
        lines.require(
            pc.not_equal(cells["label"], marked),
            "seems to give a split where its label should be; add a header such as "
            "path,label,split",
        )
    if NO_COLUMN in (data.columns.start, data.columns.end):
        cells = {role: column for role, column in cells.items() if role not in ("start", "end")}
    return Table(lines, cells, data.columns.unit or "seconds", form if form in _FORMS else None)


def _forms(lines: Lines, has_suffixes: bool, is_multilabel: bool) -> Iterator[tuple[str, str]]:
    """Names and patterns, from the most particular to the most general."""
    path = _FILE if has_suffixes else _ID
    if not is_multilabel:  # whose labels would look like these
        for (form, cells), between in product(_FORMS.items(), (_SPACE, _DELIMITER)):
            yield form, between.join([path, *cells]) + '"?'
    if lines.matching(",").any() and lines.matching(f"^{path}{_SEVERAL}$").all():
        yield "a video's path and its labels", path + _SEVERAL
    if has_suffixes:
        yield _ONE, rf"{path}(?:{SEPARATOR}+(?P<label>{_TEXT}*))?"
    yield "a video's id and one number", rf'{path}{SEPARATOR}+"?(?P<label>{WHOLE_NUMBER}|-1)"?'
    yield "a video's id and one label", rf"{path}{SEPARATOR}+(?P<label>{_TEXT}+)"
    yield "a video's id", path
    yield _ONE, rf"{path}{SEPARATOR}+(?P<label>{_TEXT}+)"
