"""From the text in a column of labels to classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.layouts.columns import Table
from csj_ray.datasets.names import positions
from csj_ray.datasets.text import ITEM_SEPARATOR

_PLURAL = r"(?i).*(labels|classes|tags|actions|categories|targets|ids)"  # a heading
_BETWEEN = rf"[,;|{ITEM_SEPARATOR}]"
# As Python, NumPy and PostgreSQL print lists, tuples, sets and arrays.
_PRINTED_LIST = r"""\[[^\[\]]*\]|\{[^{}]*\}|\([\d,\s]*\)|[\[(]['"].*['"],?[\])]"""
_ITEM = r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))"""

Meanings = dict[str, tuple[str, ...]]  # the labels in each distinct cell


def read_labels(tables: Sequence[Table], several: bool | None) -> tuple[list[str], list[pa.Array]]:
    """The classes, and for each table each row's list of their numbers."""
    cells = [table.cells.get("label", pa.repeat("", len(table.lines.text))) for table in tables]
    meanings = [_meanings(table, its, several) for table, its in zip(tables, cells, strict=True)]
    if several is None:
        _refuse_doubtful_commas(tables, cells, meanings)
    classes = _classes(tables, cells, meanings)
    numbers, found = {name: number for number, name in enumerate(classes)}, []
    for its, meant in zip(cells, meanings, strict=True):
        lists = [sorted(numbers[label] for label in labels) for labels in meant.values()]
        rows = positions(its, pa.array(list(meant), its.type))
        found.append(pa.array(lists, pa.list_(pa.int64())).take(rows))
    return classes, found


def spelling(label: str) -> str:
    """One way to write it, and "" for none."""
    if number := re.fullmatch(r"(\d{1,30})(\.0+)?", label):  # an id may be a date and a time
        return str(int(number[1]))
    absent = re.fullmatch(r"-1(\.0+)?|-|#?n/a|na|nan|null|\\n", label, re.IGNORECASE)
    return "" if absent else " ".join(unicodedata.normalize("NFC", label).split())


def _meanings(table: Table, cells: pa.Array, several: bool | None) -> Meanings:
    texts: list[str] = pc.unique(cells).to_pylist()
    if all(re.fullmatch(r"(\d+,0+)?", text) for text in texts):  # 3.0, with a decimal comma
        return {text: _spelt([text.partition(",")[0]]) for text in texts}
    heading = table.headings.get("label", "")
    several = True if several is None and re.fullmatch(_PLURAL, heading) else several
    parts = {text: _parts(text, several, bool(heading)) for text in texts}
    if _are_one_hot([_spelt_each(its) for text, its in parts.items() if text]):
        table.lines.require(
            pc.equal(cells, ""),
            "seems to have a 0 or 1 for each class; give the names or numbers of those that apply",
        )
    return {text: _spelt(its) for text, its in parts.items()}


def _are_one_hot(lists: list[list[str]]) -> bool:
    lengths, values = set(map(len, lists)), set().union(*lists)
    is_alike = len(lengths) == 1 and min(lengths) > 1 and values <= {"0", "1"}
    return is_alike and any(each != ["0", "1"] for each in lists)


def _parts(text: str, several: bool | None, has_heading: bool) -> list[str]:
    if ITEM_SEPARATOR in text or several is False:
        return text.split(ITEM_SEPARATOR)
    if re.fullmatch(_PRINTED_LIST, text):
        if re.fullmatch(r"[\d.,\s]*", text[1:-1]):  # NumPy writes [1. 2.]
            return [number.removesuffix(".") for number in re.findall(r"[\d.]+", text)]
        return ["".join(item) for item in re.findall(_ITEM, text[1:-1])]
    if re.fullmatch(r"\d+([\s,;|]+\d+)+", text) and (several or has_heading or " " not in text):
        return re.findall(r"\d+", text)
    # A name may have a comma in it, but then with a space after it.
    return re.split(_BETWEEN if several else r"[;|]|,(?!\s)", text)


def _spelt(parts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, _spelt_each(parts))))


def _spelt_each(parts: list[str]) -> list[str]:
    return [spelling(part.strip()) for part in parts]


def _refuse_doubtful_commas(
    tables: Sequence[Table], cells: list[pa.Array], meanings: list[Meanings]
) -> None:
    """`run, jump` may be two labels if either also stands elsewhere."""
    names = {label for meant in meanings for labels in meant.values() for label in labels}
    counts = Counter(part for name in names for part in set(name.split(", ")))
    for table, its, meant in zip(tables, cells, meanings, strict=True):
        for text, labels in meant.items():
            parts = (part for label in labels if ", " in label for part in label.split(", "))
            if any(counts[part] > 1 for part in parts):
                table.lines.require(
                    pc.not_equal(its, text),
                    "has a comma that may part two labels; set data.multilabel to true or false",
                )


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().replace("_", " ").rstrip(".")


def _classes(tables: Sequence[Table], cells: list[pa.Array], meanings: list[Meanings]) -> list[str]:
    """Numbers in order, or names in order. Labels that look like slips are refused."""
    seen: dict[str, str] = {}
    for table, its, meant in zip(tables, cells, meanings, strict=True):
        for text, label in ((cell, label) for cell in meant for label in meant[cell]):
            first = next(iter(seen.values()), label)
            twin = seen.setdefault(_loosely(label), label)
            if twin != label:
                complaint = f"spells the class '{twin}' another way; use one spelling"
            elif not label.isdecimal() and not re.search(r"[^\W\d]", label):
                complaint = (
                    "has a label that is neither one whole number nor a name; correct it, or set "
                    "data.multilabel=true if it is several"
                )
            elif label.isdecimal() != first.isdecimal():
                complaint = f"has a label unlike '{first}'; use whole numbers or names throughout"
            elif re.search(r"\s\d+\.\d+\s\d+\.\d+$", label):
                complaint = "seems to have times in its label; give each span a row of its own"
            else:
                continue
            table.lines.require(np.asarray(pc.not_equal(its, text)), complaint)
    return sorted(seen.values(), key=lambda label: (int(label) if label.isdecimal() else 0, label))
