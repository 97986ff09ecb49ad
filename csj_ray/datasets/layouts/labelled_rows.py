"""From the rows of tables that name their labels, and perhaps their splits, to a manifest."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, DataConfig, SplitNames
from csj_ray.datasets.layouts.columns import Table
from csj_ray.datasets.layouts.manifest import Manifest, entries
from csj_ray.datasets.names import Integers, numbered, own_names, positions, split_named
from csj_ray.datasets.text import WHOLE_NUMBER, Lines
from csj_ray.errors import UserError
from csj_ray.storage import Location


@dataclass(frozen=True)
class Rows:
    """One file's rows."""

    table: Table
    listed: pa.Array
    files: Integers
    groups: pa.Array  # as the videos' names tell

    @property
    def lines(self) -> Lines:
        return self.table.lines


def manifest_of(lists: list[Rows], data: DataConfig, once_each: bool = False) -> Manifest:
    """With `once_each`, a video that a split lists again counts once."""
    labels = [_spelt(rows, "label") for rows in lists]
    classes = _classes(lists, labels)
    splits: dict[str, pa.Table] = {}
    homes: dict[str, Location] = {}
    notes = [note for rows in lists for note in _column_notes(rows.table)]
    for rows, text in zip(lists, labels, strict=True):
        numbers = positions(text, pa.array(classes, text.type))
        table = entries(rows.listed, rows.files, numbers, _groups(rows))
        for split, inside in _splits(rows, data.names).items():
            if split in homes:
                raise UserError(
                    f"Both {homes[split]} and {rows.lines.file} list the {split} split; give as "
                    "the annotations one file, or a folder with one list for each split."
                )
            if numbers[inside].max() >= 0:
                complaint = f"has no label, but others in the {split} split do; give it one"
                rows.lines.require(~inside | (numbers >= 0), complaint)
            if once_each and (again := _repeats(rows, numbers, inside)).any():
                notes.append(f"{rows.lines.file.name} repeats {again.sum():,} {split} videos")
                inside = inside & ~again
            splits[split], homes[split] = table.filter(inside), rows.lines.file
    doubts = tuple(doubt for rows in lists for doubt in rows.table.doubts)
    return Manifest(tuple(classes), splits, notes=tuple(notes), doubts=doubts)


def _column_notes(table: Table) -> list[str]:
    read = [
        f"'{table.headings[role]}' gives the {role}"
        for role in ("split", "group")
        if role in table.headings
    ]
    if "split" in table.cells and "split" not in table.headings:
        read.append("the paths' folders give the split")
    if table.unread:
        read.append("not read: " + ", ".join(f"'{heading}'" for heading in table.unread))
    return [f"columns of {table.lines.file.name}: {'; '.join(read)}"] if read else []


def _groups(rows: Rows) -> pa.Array:
    if "group" not in rows.table.cells:
        return rows.groups
    named = pc.utf8_lower(_spelt(rows, "group"))
    return pc.if_else(pc.equal(named, ""), rows.groups, named)


def _repeats(rows: Rows, labels: Integers, inside: np.ndarray) -> np.ndarray:
    """The rows of a split that name a file again."""
    own = np.arange(len(inside))
    videos = numbered(np.where(inside & (rows.files >= 0), rows.files, -1 - own))
    firsts = np.unique(videos, return_index=True)[1][videos]
    rows.lines.require(labels == labels[firsts], "gives a listed video a second label; keep one")
    return np.asarray(firsts != own)


def _spelt(rows: Rows, column: str) -> pa.Array:
    """Each cell in one spelling, and "" for none."""
    cells = rows.table.cells.get(column, pa.repeat("", len(rows.listed)))
    distinct = pc.unique(cells)
    spelt = [_spelling(text) for text in distinct.to_pylist()]
    return pa.array(spelt, pa.large_string()).take(positions(cells, distinct))


def _spelling(label: str) -> str:
    if re.fullmatch(WHOLE_NUMBER, label):
        return str(int(float(label)))
    absent = re.fullmatch(r"-1(\.0+)?|-|#?n/a|na|nan|null|\\n", label, re.IGNORECASE)
    return "" if absent else " ".join(unicodedata.normalize("NFC", label).split())


def _classes(lists: list[Rows], labels: list[pa.Array]) -> list[str]:
    """Numbers in order, or names in order. Labels that look like slips are refused."""
    seen: dict[str, str] = {}
    for rows, text in zip(lists, labels, strict=True):
        for label in filter(None, pc.unique(text).to_pylist()):
            first = next(iter(seen.values()), label)
            twin = seen.setdefault(label.casefold().replace("_", " "), label)
            if twin != label:
                complaint = f"spells the class '{twin}' another way; use one spelling"
            elif label.isdecimal() != first.isdecimal():
                complaint = f"has a label unlike '{first}'; use whole numbers or names throughout"
            elif not label.isdecimal() and not re.search(r"[^\W\d]", label):
                complaint = "has a label that is neither one whole number nor a name; correct it"
            else:
                continue
            rows.lines.require(pc.not_equal(text, label), complaint)
    return sorted(seen.values(), key=lambda label: (int(label) if label.isdecimal() else 0, label))


def _splits(rows: Rows, names: SplitNames) -> dict[str, np.ndarray]:
    """Which rows are in which split: by the split column, or else by the file's name."""
    if (cells := rows.table.cells.get("split")) is None:
        split = split_named(rows.lines.file.name, names) or "train"
        return {split: np.ones(len(rows.listed), bool)}
    meant = {
        # Kinetics-600 has a fourth split.
        text: text if text == "holdout_test" else split_named(text, names)
        for text in pc.unique(cells).to_pylist()
    }
    # Of folds, or of true and false, the user names those to score and the rest are trained on.
    own = own_names(names)
    is_rest_train = bool(own) and "train" not in {*own, *meant.values()}
    splits: dict[str, np.ndarray] = {}
    for text, named in meant.items():
        inside = np.asarray(pc.equal(cells, text))
        if found := named or (is_rest_train and text and "train"):
            splits[found] = inside | splits.get(found, False)
        else:
            rows.lines.require(
                ~inside,
                f"has the split '{text}' in the column '{rows.table.headings['split']}'; use "
                "train, val or test, say which is which as in data.names.test=VALUE, or set "
                f"data.columns.split={NO_COLUMN}",
            )
    return splits
