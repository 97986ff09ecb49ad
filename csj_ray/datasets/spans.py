"""Makes rows of whole files into rows of spans.

A span's row has the span's own VideoInfo, so that it reads as a shorter video. It also has its
`first` frame, its `start` and `end` in seconds, a `name`, and what differs of its file's VideoInfo.
Either all the rows of a dataset have those columns, or none has.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.datasets.index import INFO_COLUMNS
from csj_ray.datasets.names import Integers, numbered
from csj_ray.errors import UserError
from csj_ray.video import VideoInfo
from csj_ray.video.spans import OWN_FIELDS, Recording

WHOLE = {field: f"whole_{field}" for field in OWN_FIELDS}
SPAN_COLUMNS = ("first", "start", "end", "name", *WHOLE.values())


def compacted(rows: pa.Table) -> pa.Table:
    """Holds each file's timestamps once, however many rows it comes to have."""
    for place, field in enumerate(rows.schema):
        if pa.types.is_large_binary(field.type):
            rows = rows.set_column(place, field.name, pc.dictionary_encode(rows[place]))
    return rows


def as_spans(files: pa.Table) -> pa.Table:
    """Each file as one span."""
    files, zeros = compacted(files), np.zeros(len(files), np.int64)
    ends = pc.divide(files["frames"], files["fps"])
    columns = [zeros, zeros.astype(float), ends, files["path"], *(files[name] for name in WHOLE)]
    return _with(files, dict(zip(SPAN_COLUMNS, columns, strict=True)))


def whole_files(rows: pa.Table) -> pa.Table:
    """The file of each span."""
    return _with(rows, {own: rows[of] for own, of in WHOLE.items()}).drop_columns(SPAN_COLUMNS)


def paths_of(names: pa.Array) -> pa.Array:
    """The file in each name of a span."""
    return pc.replace_substring_regex(names, r"#t=[\d.]+,[\d.]+$", "")


def check_ends(files: pa.Table, entries: pa.Table, most: float) -> NDArray[np.bool_]:
    """Which spans hold some of their file. Refuses one that ends over `most` seconds after it."""
    start, end, in_frames = (entries[name].to_numpy() for name in ("start", "end", "in_frames"))
    frames, fps = files["frames"].to_numpy(), files["fps"].to_numpy()
    length = np.where(in_frames, frames, frames / fps)
    for row in np.flatnonzero((end - length) / np.where(in_frames, fps, 1) > most)[:1]:
        hint = "" if in_frames[row] else ", set data.columns.unit=frames if they count frames"
        raise UserError(
            f"{entries['where'][row]}: the span ends after '{files['path'][row]}' does, which has "
            f"{frames[row]:,} frames in {frames[row] / fps[row]:,.2f} s; correct its times{hint}, "
            f"raise data.max_overrun from {most} s to cut such spans short, or set "
            "data.columns.start=none if the files are already cut."
        )
    is_tiny = (end > start) & ~in_frames & ((end - start) * fps < 0.5)
    if 2 * is_tiny.sum() > (end > start).sum():
        raise UserError(
            f"{entries['where'][int(is_tiny.argmax())]}: the span is shorter than a frame, as most "
            "are; give the times in seconds (spreadsheets keep them in days), or as HH:MM:SS.ss."
        )
    return np.asarray(~((start >= length) | (start >= end)))


def cut(files: pa.Table, entries: pa.Table) -> pa.Table:
    """A span for each entry. One without times is its whole file."""
    rows = as_spans(files)
    listed = np.stack([entries[name].to_numpy() for name in ("start", "end")])
    in_frames, lengths = entries["in_frames"].to_numpy(), rows["frames"].to_numpy()
    times = {name: rows[name].to_numpy().copy() for name in ("first", "start", "end")}
    names = rows["path"].to_pylist()
    places, cuts = list[int](), list[tuple[Any, ...]]()
    for recording, some in _by_recording(files, np.flatnonzero(~np.isnan(listed[0]))):
        edges, counted, its = recording.edges, in_frames[some], listed[:, some]
        frames = np.where(counted, its, recording.frames_between(*its))
        frames = np.minimum(frames, recording.info.frames).astype(np.int64)
        seconds = np.where(counted, edges[frames].round(6), np.minimum(its, edges[-1]))
        is_part = frames[1] - frames[0] < lengths[some]
        some, frames, seconds = some[is_part], frames[:, is_part], seconds[:, is_part]
        times["first"][some], (times["start"][some], times["end"][some]) = frames[0], seconds
        places += some.tolist()
        cuts += recording.span_fields(*frames.tolist())
    for row, begins, ends in zip(
        places, times["start"][places].tolist(), times["end"][places].tolist(), strict=True
    ):
        names[row] += f"#t={_shortly(begins)},{_shortly(ends)}"
    # Each row keeps its file's value, or takes its span's from after those.
    picks, own = np.arange(len(rows)), {}
    picks[places] = len(rows) + np.arange(len(cuts))
    for place, name in enumerate(OWN_FIELDS):
        values = pa.array([fields[place] for fields in cuts], INFO_COLUMNS[name])
        values = pc.dictionary_encode(values) if values.type != rows[name].type else values
        own[name] = pa.chunked_array([*rows[name].chunks, values]).combine_chunks().take(picks)
    return _with(rows, own | times | {"name": pa.array(names, rows["path"].type)})


def overlapping(files: Integers, rows: pa.Table) -> Integers:
    """Numbers the sets of spans that share frames of a file, directly or through others."""
    firsts = rows["first"].to_numpy() + files * (rows[WHOLE["frames"]].to_numpy().max(initial=0))
    order = np.argsort(firsts)
    reach = np.maximum.accumulate((firsts + rows["frames"].to_numpy())[order])
    sets = np.zeros(len(order), np.int64)
    sets[order[1:]] = np.cumsum(firsts[order[1:]] >= reach[:-1])
    return sets


def _by_recording(files: pa.Table, rows: Integers) -> Iterator[tuple[Recording, Integers]]:
    """Each file, with those of the rows that are in it."""
    numbers = numbered(files["path"])
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    bounds = np.flatnonzero(np.diff(numbers[rows], prepend=-1, append=-1))
    batches = files.select([*OWN_FIELDS, "width", "height"]).take(rows[bounds[:-1]])
    infos = (info for batch in batches.to_batches(1000) for info in batch.to_pylist())
    for info, (first, stop) in zip(infos, pairwise(bounds.tolist()), strict=True):
        yield Recording(VideoInfo(**info)), rows[first:stop]


def _with(rows: pa.Table, columns: dict[str, object]) -> pa.Table:
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | columns)


def _shortly(seconds: float) -> str:
    return f"{seconds:.3f}".rstrip("0").removesuffix(".")
