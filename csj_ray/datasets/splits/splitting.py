"""Decides the splits: which is scored, what is held out for want of one, and what training loses
to keep clear of it."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from csj_ray.config.data import NO_COLUMN, DataConfig
from csj_ray.datasets.account import HELD_OUT, OFFICIAL, USER
from csj_ray.datasets.dataset import Dataset
from csj_ray.datasets.index import INFO_COLUMNS
from csj_ray.datasets.names import (
    Integers,
    file_names,
    joined,
    marked_for_scoring,
    numbered,
    positions,
    source_videos,
    stems,
)
from csj_ray.datasets.spans import SPAN_COLUMNS, overlapping
from csj_ray.datasets.splits.holdout import tied_rows
from csj_ray.datasets.splits.lookalikes import lookalikes
from csj_ray.datasets.splits.places import remembered_places
from csj_ray.datasets.table import VideoTable
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.storage import Location

TEST_SHARE = 0.2  # held out of a labelled dataset that has no split to score on
VALIDATION_SHARE = 0.2  # the usual one, at which every class that can be is on both sides
NAMES_EXAMINED = 2000
NO_LABEL = "no label"  # starts the reason for passing over a video of the scored split


@dataclass(frozen=True)
class _Copies:
    """Numbers videos so that only those whose files are copies share a number."""

    cache: Location
    mapper: Mapper

    def __call__(self, videos: VideoTable, by_name: bool, by_look: bool) -> Integers:
        files, places = videos.files()
        ties = [numbered(files.rows["digest"])]
        if by_name:  # a.avi beside a.mp4
            ties.append(numbered(stems(files.paths)))
        if by_look and len(files):
            ties.append(lookalikes(files, self.cache, self.mapper))
        return tied_rows(*ties)[places]


def decide_splits(
    listed: Dataset,
    labelled: Iterable[str],
    doubts: Sequence[str],
    data: DataConfig,
    cache: Location,
    mapper: Mapper,
) -> Dataset:
    """`listed` has the splits as its lists or folders give them, and `labelled` have labels."""
    labelled, copies = list(labelled), _Copies(cache, mapper)
    scored = _scored_split(listed, labelled, data)
    share = TEST_SHARE if data.test_share is None else data.test_share
    if scored and data.test_share:
        raise UserError(
            f"data.test_share is {data.test_share}, but {listed.root} has its own {scored} split; "
            "leave the share out."
        )
    if scored or data.official or "train" not in labelled:
        share = 0
    by_look = bool(share) if data.find_copies is None else data.find_copies
    if doubts and (share or by_look):
        raise UserError(doubts[0])
    if share and data.test_share is None:
        _refuse_marked_names(listed.splits["train"])
    dataset = replace(listed, scored_split=scored, origin=scored and listed.origin)
    by_name = listed.origin != OFFICIAL
    parts_files = data.columns.group == NO_COLUMN
    dataset = _with_units(dataset, lambda videos: copies(videos, by_name, by_look), parts_files)

    # Settings that change which videos belong together each have their own memory of places.
    about = (str(listed.root), listed.layout, data.annotations, data.columns, data.names)
    memory = (
        cache / "splits" / hashlib.sha256(repr((about, share, by_look)).encode()).hexdigest()[:24]
    )
    if share:
        dataset = _with_test_split(dataset, share, memory)
    elif scored and "train" in dataset.splits:
        dataset = without_overlap(dataset, scored)
    if dataset.origin != OFFICIAL and "train" in dataset.splits:  # official lists never grow
        dataset = _with_places(dataset, VALIDATION_SHARE, "validation", memory)
    by_look = data.find_copies is not False and (by_look or len(dataset.splits) > 1)
    dataset = _with_unrelated_unlisted(dataset, lambda videos: copies(videos, True, by_look))
    return _with_only_labels_scored(dataset)


def _scored_split(listed: Dataset, labelled: list[str], data: DataConfig) -> str | None:
    """By what is listed, and never by which videos happen to be there."""
    if data.score_on and data.score_on not in labelled:
        raise UserError(
            f"data.score_on is '{data.score_on}', but {listed.root} has no such split with "
            "labels; leave the setting out."
        )
    usual = ("val", "test") if listed.layout == "kinetics" else ("test", "val")
    return data.score_on or next((split for split in usual if split in labelled), None)


def _refuse_marked_names(videos: VideoTable) -> None:
    some = videos.take(np.random.default_rng(0).permutation(len(videos))[:NAMES_EXAMINED])
    if len(some) and (name := marked_for_scoring(file_names(some.paths))):
        raise UserError(
            f"The names of the videos in {videos.root} seem to give their splits, as '{name}' "
            "does; give the splits as lists or folders, or set "
            f"data.test_share={TEST_SHARE} to hold out a test split whatever they say."
        )


def _with_units(
    dataset: Dataset, copies: Callable[[VideoTable], Integers], parts_files: bool
) -> Dataset:
    """A unit is the videos, of any split, that a group, a file or a copy ties together.

    With `parts_files`, a file ties only those of its spans that overlap.
    """
    every = _together(dataset.splits.values())
    copy = footage = copies(every)
    if every.has_spans:
        copy = numbered(joined(footage, ":", every.rows["first"], ":", every.rows["frames"]))
        footage = overlapping(footage, every.rows) if parts_files else footage
    unit = tied_rows(numbered(every.rows["source"]), footage)
    tables = _with_columns(dataset.splits.values(), copy=copy, unit=unit)
    return replace(dataset, splits=dict(zip(dataset.splits, tables, strict=True)))


def _with_places(dataset: Dataset, share: float, purpose: str, memory: Location) -> Dataset:
    train = dataset.splits["train"]
    places = remembered_places(train.rows, share, purpose, memory / purpose)
    # Without the videos that tie them, the two sides of a unit are unrelated.
    units = 2 * train.rows["unit"].to_numpy() + (places < share)
    train = replace(train, rows=train.rows.drop_columns("unit"))
    (train,) = _with_columns([train], unit=units, place=places)
    reason = f"new, and ties a training source to a {purpose} one"
    dataset = dataset.passing_over(train.names.filter(np.isnan(places)), reason)
    return replace(dataset, splits=dataset.splits | {"train": train.where(~np.isnan(places))})


def _with_test_split(dataset: Dataset, share: float, memory: Location) -> Dataset:
    placed = _with_places(dataset, share, "test", memory)
    train = placed.splits["train"]
    # A source without any label could not be scored, so it stays for pretraining.
    can_be_scored = np.isin(train.sources, train.sources[train.labels >= 0])
    if not (held := can_be_scored & (train.rows["place"].to_numpy() < share)).any():
        return dataset
    train = replace(train, rows=train.rows.drop_columns("place"))
    splits = {f"unlabelled_{k}" if k == "test" else k: v for k, v in dataset.splits.items()}
    # The files that were left out stay with "train", so that they are counted once.
    test = replace(train.where(held), unusable=train.unusable.schema.empty_table())
    splits |= {"train": train.where(~held), "test": test}
    return replace(placed, splits=splits, scored_split="test", origin=HELD_OUT, held_out=share)


def _with_only_labels_scored(dataset: Dataset) -> Dataset:
    if not (split := dataset.scored_split) or ((videos := dataset.splits[split]).labels >= 0).all():
        return dataset
    reason = f"{NO_LABEL} in {split}, so neither scored nor trained on"
    dataset = dataset.passing_over(videos.names.filter(videos.labels < 0), reason)
    return replace(dataset, splits=dataset.splits | {split: videos.labelled()})


def without_overlap(
    dataset: Dataset, split: str, copy: str = "copy", unit: str = "unit"
) -> Dataset:
    """An official split's is only counted. Copies share the column `copy`, and sources `unit`."""
    train, scored = dataset.splits["train"], dataset.splits[split]
    if dataset.origin != USER:
        repeated = positions(scored.rows[copy], train.rows[copy]) >= 0
        return replace(dataset, also_in_train=int(repeated.sum()))
    kept = np.ones(len(train), bool)
    for column, kind, same in ((copy, "duplicate", "video"), (unit, "source", "source")):
        twins = positions(train.rows[column], scored.rows[column])
        lost = kept & (twins >= 0)
        reason = f"{kind} in both train and {split}: the same {same} as "
        reasons = joined(reason, scored.names.take(twins[lost]))
        dataset, kept = dataset.passing_over(train.names.filter(lost), reasons), kept & ~lost
    splits = dataset.splits | {"train": train.where(kept)}
    return replace(dataset, splits=splits, overlap=int((~kept).sum()))


def _with_unrelated_unlisted(dataset: Dataset, copies: Callable[[VideoTable], Integers]) -> Dataset:
    """Of the videos that no list names, those unrelated to any that is kept for scoring.

    They tie listed videos together only as `kin`, so the splits are the same without them.
    """
    if not dataset.unlisted:
        return dataset
    tables = [*dataset.splits.values(), dataset.unlisted]
    every = _together(tables)
    names = numbered(source_videos(every.paths))
    kin = tied_rows(numbered(every.rows["source"]), names, copies(every))
    *tables, unlisted = _with_columns(tables, kin=kin)
    splits = dict(zip(dataset.splits, tables, strict=True))
    related: NDArray[np.bool_] = np.zeros(len(unlisted), bool)
    for split in splits.keys() - {"train"}:
        related |= unlisted.is_kin_of(splits[split])
    reason = "in no list, and related to a video that is kept for scoring"
    dataset = dataset.passing_over(unlisted.names.filter(related), reason)
    return replace(dataset, splits=splits, unlisted=unlisted.where(~related))


def _together(tables: Iterable[VideoTable]) -> VideoTable:
    first, *others = tables
    columns = ["path", "source", "mtime", *INFO_COLUMNS, *SPAN_COLUMNS * first.has_spans]
    rows = [table.rows.select(columns) for table in (first, *others)]
    return replace(first, rows=pa.concat_tables(rows))


def _with_columns(tables: Iterable[VideoTable], **columns: NDArray[np.generic]) -> list[VideoTable]:
    """Each column runs through all the tables."""
    start, found = 0, []
    for table in tables:
        rows = table.rows
        for name, values in columns.items():
            rows = rows.append_column(name, pa.array(values[start : start + len(table)]))
        found.append(replace(table, rows=rows))
        start += len(table)
    return found
