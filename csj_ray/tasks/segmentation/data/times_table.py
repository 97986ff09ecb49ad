"""Every frame's label, from a dataset whose samples are labelled spans of recordings."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import DataConfig
from csj_ray.datasets import Dataset, VideoTable, open_dataset
from csj_ray.datasets.names import Integers, positions
from csj_ray.datasets.spans import WHOLE, paths_of
from csj_ray.datasets.splits.splitting import NO_LABEL
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.config import BACKGROUND
from csj_ray.tasks.segmentation.data.frame_labels import Runs
from csj_ray.tasks.segmentation.data.layouts import video_name
from csj_ray.tasks.segmentation.data.recordings import LongVideos

_UNCOVERED = -1


def open_times_table(data: DataConfig, cache: Location, mapper: Mapper) -> Dataset:
    """Its splits are those that other nodes get, so pretraining never sees a scored recording."""
    dataset = _without_unlabelled_recordings(open_dataset(data, cache, mapper))
    used = {
        split: dataset.splits[split]
        for split in ("train", dataset.scored_split)
        if split in dataset.splits
    }
    _check(dataset, list(used.values()))
    titles = _titles(dataset.root, {path for v in used.values() for path in v.paths.to_pylist()})
    splits, notes = dict[str, VideoTable](), list(dataset.notes)
    for split, spans in used.items():
        splits[split], clashes = _recordings(spans, dataset.classes, titles)
        if clashes:
            notes.append(
                f"{clashes:,} {split} spans start within another class's, and prevail over it"
            )
    for others in (dataset.unlisted, *(v for k, v in dataset.splits.items() if k not in used)):
        if others:
            dataset = dataset.passing_over(pc.unique(others.paths), "neither trained on nor scored")
    labels = {
        k
        for v in splits.values()
        if isinstance(v, LongVideos)
        for runs in v.truths.values()
        for k in runs.labels
    }
    classes = (*dataset.classes, *labels - set(dataset.classes))
    return replace(dataset, classes=classes, splits=splits, unlisted=None, notes=tuple(notes))


def _without_unlabelled_recordings(dataset: Dataset) -> Dataset:
    """Beside labelled spans, one without a label would pass for background."""
    train, passed = dataset.splits.get("train"), dataset.passed_over
    if train is None or (train.labels < 0).all():
        return dataset
    bare = train.where(train.labels < 0)
    unscored = passed["path"].filter(pc.starts_with(passed["reason"], NO_LABEL))
    names = pa.chunked_array([bare.names.cast(unscored.type), *unscored.chunks])
    for videos in dataset.splits.values():
        for name in names.filter(pc.is_in(paths_of(names), videos.labelled().paths))[:1]:
            raise UserError(
                f"'{name}' in {dataset.root} has no label, but segmentation needs one for every "
                f"frame of a recording; give it one, such as '{BACKGROUND}'."
            )
    dataset = dataset.passing_over(pc.unique(bare.paths), "neither trained on nor scored")
    return replace(dataset, splits=dataset.splits | {"train": train.labelled()})


def _check(dataset: Dataset, splits: list[VideoTable]) -> None:
    if not dataset.classes or not any(spans.has_spans for spans in splits):
        raise UserError(
            f"{dataset.root} has no labels for its frames; give it a table with the columns "
            "video,start,end,label, MS-TCN's groundTruth folder or Breakfast's annotations, or "
            "name their place in data.annotations."
        )
    if any(spans.is_multilabel for spans in splits):
        raise UserError(
            f"Spans of {dataset.root} have several labels, but segmentation gives a frame one; "
            "keep one for each span."
        )
    # The frames of a span that is elsewhere would be taken for background.
    homes = [pc.unique(spans.paths) for spans in splits]
    left_out = pc.unique(paths_of(dataset.passed_over["path"]))
    unused = [pc.unique(v.paths) for v in dataset.splits.values() if v not in splits]
    every = pa.concat_arrays([paths.cast(left_out.type) for paths in (*homes, *unused, left_out)])
    firsts = positions(every, every)
    for row in np.flatnonzero((firsts != np.arange(len(every))) & (firsts < sum(map(len, homes)))):
        raise UserError(
            f"The spans of '{every[row]}' in {dataset.root} are not all in one split, but "
            "segmentation takes recordings whole; give each recording one split."
        )


def _recordings(
    spans: VideoTable, classes: tuple[str, ...], titles: Mapping[str, str]
) -> tuple[VideoTable, int]:
    """And the number of spans that overlap an earlier one of another class."""
    lost = spans.unusable.filter(pc.invert(pc.is_in(spans.unusable["path"], spans.paths)))
    lost = lost.take(np.unique(positions(lost["path"], lost["path"])))
    files, places = spans.files()
    if (spans.labels < 0).any():  # refused by the node, in its own words
        return replace(files, unusable=lost), 0
    firsts, frames = spans.rows["first"].to_numpy(), spans.rows[WHOLE["frames"]].to_numpy()
    stops, labels = firsts + spans.rows["frames"].to_numpy(), spans.labels
    order = np.lexsort((-stops, firsts, places))  # a span within another is drawn over it
    truths, clashes = {}, 0
    starts = np.searchsorted(places[order], np.arange(len(files) + 1))
    for path, start, stop in zip(files.paths.to_pylist(), starts, starts[1:], strict=False):
        numbers = np.full(frames[order[start]], _UNCOVERED)
        for row in order[start:stop]:
            covered = numbers[firsts[row] : stops[row]]
            clashes += int(np.isin(covered, (_UNCOVERED, labels[row]), invert=True).sum() > 1)
            covered[:] = labels[row]
        runs = Runs.of_numbers(_without_cracks(numbers), (*classes, BACKGROUND))
        truths[titles[path]] = Runs.of(
            runs.labels, runs.lengths
        )  # the table may name the background too
    rows = files.rows.drop_columns("group").append_column("group", pa.array(files.sources))
    rows = rows.append_column("name", pa.array(list(truths), pa.string()))
    return LongVideos(spans.root, rows, lost, truths), clashes


def _without_cracks(numbers: Integers) -> Integers:
    """A gap of one frame comes of rounding, or of a table whose spans hold their last frame."""
    padded = np.pad(numbers, 1, "reflect")
    return np.where((numbers == _UNCOVERED) & (padded[2:] != _UNCOVERED), padded[:-2], numbers)


def _titles(root: Location, paths: Collection[str]) -> dict[str, str]:
    """What the node's files call each recording: its name, or where names repeat, its path."""
    for titles in ([*map(video_name, paths)], [path.replace("/", "_") for path in paths]):
        if len({title.lower() for title in titles}) == len(titles):
            return dict(zip(paths, titles, strict=True))
    raise UserError(f"Two paths in {root} differ only in case, or in '/' and '_'; rename one.")
