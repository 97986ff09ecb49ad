"""From the rows of tables that name their labels, and perhaps their splits, to a manifest."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, DataConfig, SplitNames
from csj_ray.datasets.layouts.columns import Table
from csj_ray.datasets.layouts.labels import read_labels, spelling
from csj_ray.datasets.layouts.manifest import UNLABELLED, Manifest, entries
from csj_ray.datasets.layouts.times import numbers_in, read_times
from csj_ray.datasets.names import Integers, joined, numbered, own_names, positions, split_named
from csj_ray.datasets.text import Lines, whole_numbers
from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.video.records import Mask


@dataclass(frozen=True)
class Rows:
    """One file's rows."""

    table: Table
    listed: pa.Array
    files: Integers
    groups: pa.Array  # as the videos' names tell
    is_borrowed: bool = False  # whether they were found in a folder that is named for another split

    @property
    def lines(self) -> Lines:
        return self.table.lines


def manifest_of(lists: list[Rows], data: DataConfig, is_official: bool = False) -> Manifest:
    """An official list's rows are taken as they are. In any other, a repeated row counts once."""
    classes, labels = read_labels([rows.table for rows in lists], data.multilabel)
    splits: dict[str, pa.Table] = {}
    homes: dict[str, Location] = {}
    notes = [note for rows in lists for note in rows.table.notes]
    longest = max((pc.max(pc.list_value_length(its)).as_py() or 0 for its in labels), default=0)
    has_several = bool(data.multilabel) or longest > 1
    for rows, its in zip(lists, labels, strict=True):
        table = _entries(rows, its, is_official)
        has_label = table["label"].to_numpy() != UNLABELLED
        for split, inside in _splits(rows, data.names).items():
            if split in homes:
                raise UserError(
                    f"Both {homes[split]} and {rows.lines.file} list the {split} split; give as "
                    "the annotations one file, or a folder with one list for each split."
                )
            if has_label[inside].any():
                _check_unlabelled(rows, inside & ~has_label, split, is_official, has_several)
            found = table.filter(inside)
            if not is_official:
                found = _each_once(rows.lines.where(inside), found, bool(data.multilabel))
            if again := int(inside.sum()) - len(found):
                notes.append(f"{rows.lines.file.name} repeats {again:,} {split} videos")
            splits[split], homes[split] = found, rows.lines.file
    lengths = (pc.list_value_length(table["labels"]).to_numpy() for table in splits.values())
    if several := sum(int((each > 1).sum()) for each in lengths):
        notes.append(f"{several:,} videos have several labels, so classifiers are scored by mAP")
    elif not data.multilabel:
        splits = {split: table.drop_columns("labels") for split, table in splits.items()}
    doubts = tuple(doubt for rows in lists for doubt in rows.table.doubts)
    return Manifest(tuple(classes), splits, notes=tuple(notes), doubts=doubts)


def _check_unlabelled(
    rows: Rows, lacking: Mask, split: str, is_official: bool, has_several: bool
) -> None:
    """Beside labelled rows, one without a label must plainly mean that it is not known."""
    complaint = f"has no label, but others in the {split} split do; give it one"
    is_unmarked = lacking & ~np.asarray(
        pc.match_substring_regex(rows.table.cells["label"], r"^-1(\.0+)?$")
    )
    if is_official:
        rows.lines.require(~lacking, complaint)
    elif has_several:
        remedies = "such as 'none' if no class applies, or -1 if its labels are not known"
        rows.lines.require(~is_unmarked, f"{complaint}, {remedies}")
    elif not rows.table.headings:  # the line may have been cut short
        rows.lines.require(~is_unmarked, f"{complaint}, or -1 if it is not known")


def _entries(rows: Rows, labels: pa.Array, is_official: bool) -> pa.Table:
    cells, times = rows.table.cells, None
    if "start" in cells:
        times = read_times(rows.lines, cells["start"], cells["end"], rows.table.unit)
        if not is_official:
            rows.lines.require(times.start != times.end, "ends as it starts; correct its times")
    firsts = np.append(labels.values, UNLABELLED)[np.asarray(labels.offsets)[:-1]]
    firsts = np.where(pc.list_value_length(labels), firsts, UNLABELLED)
    table = entries(rows.listed, rows.files, firsts, _groups(rows), times)
    if "frames" in cells:
        table = table.append_column("frames", pa.array(whole_numbers(cells["frames"])))
        table = table.append_column("list", pa.repeat(str(rows.lines.file), len(table)))
    elif "label" in cells and not (rows.table.headings or times):
        table = table.append_column("bare_number", pa.array(numbers_in(cells["label"])))
    return table.append_column("labels", labels)


def _groups(rows: Rows) -> pa.Array:
    if (cells := rows.table.cells.get("group")) is None:
        return rows.groups
    distinct = pc.unique(cells)
    spelt = pa.array([spelling(text) for text in distinct.to_pylist()], pa.large_string())
    named = pc.utf8_lower(spelt).take(positions(cells, distinct))
    return pc.if_else(pc.equal(named, ""), rows.groups, named)


def _each_once(lines: Lines, table: pa.Table, joins_labels: bool) -> pa.Table:
    """Without the rows that name a file, or a span of it, again."""
    own, files = np.arange(len(table)), table["file"].to_numpy()
    keys = np.where(files >= 0, files, -1 - own)
    if "start" in table.column_names:
        keys = joined(keys, ":", table["start"], ":", table["end"])
    videos = numbered(keys)
    firsts = np.unique(videos, return_index=True)[1][videos]
    if (firsts == own).all():
        return table
    labels = table["labels"].to_pylist()
    if not joins_labels:
        lines.require(
            [labels[first] == its for first, its in zip(firsts, labels, strict=True)],
            "gives a listed video a second label; keep one, or set data.multilabel=true",
        )
    for row in np.flatnonzero(firsts != own):
        labels[firsts[row]] = sorted({*labels[firsts[row]], *labels[row]})
    lowest = pa.array([min(its, default=UNLABELLED) for its in labels])
    table = table.set_column(table.column_names.index("label"), "label", lowest)
    table = table.drop_columns("labels").append_column(
        "labels", pa.array(labels, table["labels"].type)
    )
    return table.filter(firsts == own)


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
                f"has the split '{text}' in the column '{rows.table.headings.get('split')}'; use "
                "train, val or test, say which is which as in data.names.test=VALUE, or set "
                f"data.columns.split={NO_COLUMN}",
            )
    return splits
