"""The usable videos of one split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.datasets.index import INFO_COLUMNS
from csj_ray.datasets.names import Integers, numbered, positions
from csj_ray.datasets.spans import WHOLE, as_spans, whole_files
from csj_ray.datasets.splits.holdout import held_rows, label_pairs
from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.video import Video, VideoInfo
from csj_ray.video.records import Span

BETWEEN_LABELS = "|"


@dataclass(frozen=True)
class Problem:
    path: str  # from the root; for a missing file, as it is listed
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class VideoTable:
    root: Location
    # path, label, group (a number) and VideoInfo's fields. A dataset's splits also say which videos
    # are one `copy` and which one `unit`, and where they may grow, each one's `place`. Spans have
    # the columns of `datasets.spans`. Where videos have several `labels`, `label` is one of them.
    rows: pa.Table
    unusable: pa.Table  # path and reason

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_spans(self) -> bool:
        return "first" in self.rows.column_names

    @property
    def paths(self) -> pa.Array:
        """From the root."""
        return self.rows["path"].combine_chunks()

    @property
    def names(self) -> pa.Array:
        """The paths, with a span's seconds as in a media fragment: `a.mp4#t=1.5,4`."""
        return self.rows["name" if self.has_spans else "path"].combine_chunks()

    @property
    def seconds(self) -> NDArray[np.float64]:
        return np.asarray(self.rows["frames"].to_numpy() / self.rows["fps"].to_numpy())

    def located(self, rows: Integers) -> dict[str, Any]:
        """The columns that say in an output which these are: the file, and the seconds in it."""
        some = self.take(rows)
        spans = some.rows if self.has_spans else as_spans(some.rows)
        return {"video": some.paths, **{name: spans[name].to_numpy() for name in ("start", "end")}}

    def files(self) -> tuple[VideoTable, Integers]:
        """The whole files, each once if there are spans, and each video's row among them."""
        if not self.has_spans:
            return self, np.arange(len(self))
        _, firsts, places = np.unique(numbered(self.paths), return_index=True, return_inverse=True)
        return replace(self, rows=whole_files(self.rows.take(firsts))), places

    @property
    def labels(self) -> Integers:
        """From 0, or -1 for none."""
        return np.asarray(self.rows["label"])

    @property
    def is_multilabel(self) -> bool:
        return "labels" in self.rows.column_names

    def labelled(self) -> VideoTable:
        """Those that have a label."""
        return self.where(self.labels >= 0)

    def label_matrix(self, classes: int) -> NDArray[np.bool_]:
        """(videos, classes): which labels each has."""
        matrix = np.zeros((len(self), classes + 1), bool)  # the last column takes the -1 of none
        matrix[label_pairs(self.rows)] = True
        return matrix[:, :-1]

    def label_sets(self, rows: Sequence[int] | Integers) -> list[list[int]]:
        """All the labels of each of these videos."""
        if self.is_multilabel:
            return list(self.rows["labels"].take(np.asarray(rows, np.int64)).to_pylist())
        return [[label] if label >= 0 else [] for label in self.labels[rows].tolist()]

    def label_names(self, classes: Sequence[str]) -> NDArray[np.str_]:
        """Each video's class, as an output shows it. Several are joined."""
        if not self.is_multilabel:
            return np.asarray(np.array(classes)[self.labels])
        sets = self.label_sets(range(len(self)))
        return np.array([BETWEEN_LABELS.join(classes[label] for label in its) for its in sets])

    @property
    def sources(self) -> Integers:
        """Videos with one number are not independent: they share a group, or are copies."""
        return numbered(self.rows["unit" if "unit" in self.rows.column_names else "group"])

    @cached_property
    def digest_starts(self) -> NDArray[np.uint64]:
        """The first eight bytes of each video's hash."""
        if not len(self):
            return np.empty(0, np.uint64)
        digests = self.rows["digest"].combine_chunks()
        digests = digests.cast(pa.binary(len(digests[0].as_py())))
        width = digests.type.byte_width
        text = digests.buffers()[1][digests.offset * width :][: len(self) * width].to_pybytes()
        starts = np.frombuffer(bytes.fromhex(text.decode()), ">u8")[:: width // 16]
        return starts.astype(np.uint64)

    @cached_property
    def left_out(self) -> list[Problem]:
        """The missing and broken files of the split that these videos come from."""
        return [Problem(**row) for row in self.unusable.to_pylist()]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the videos' bytes, names, labels, groups and order, wherever the root is."""
        digest = hashlib.sha256(self.labels.astype("<i8").tobytes())
        digest.update(numbered(self.rows["group"]).astype("<i8").tobytes())
        if self.is_multilabel:
            digest.update(repr(self.rows["labels"].to_pylist()).encode())
        named = ["path", "digest", *["name"] * self.has_spans]
        for batch in self.rows.select(named).combine_chunks().to_batches(100_000):
            for column in batch.columns:
                digest.update("\n".join(column.to_pylist()).encode())
        digest.update(self.variants.encode())
        return digest.hexdigest()

    @property
    def frames_keys(self) -> pa.Array:
        return pc.binary_join_element_wise(
            *self.rows.select(["digest", "variant"]), ""
        ).combine_chunks()

    @property
    def variants(self) -> str:
        """The rows whose frames are not a plain decode's, and how; empty if there are none."""
        if "variant" not in self.rows.column_names:  # files of features
            return ""
        rows = np.flatnonzero(pc.not_equal(self.rows["variant"], ""))
        return "".join(
            map("{}{};".format, rows, self.rows["variant"].take(rows).to_pylist(), strict=True)
        )

    def take(self, rows: Sequence[int] | Integers) -> VideoTable:
        return replace(self, rows=self.rows.take(np.asarray(rows, np.int64)))

    def where(self, kept: NDArray[np.bool_]) -> VideoTable:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def with_unlabelled(self, others: VideoTable) -> VideoTable:
        """These videos and then those, whose groups are their own."""
        groups = pc.add(others.rows["group"], self.rows["group"].to_numpy().max(initial=0) + 1)
        rows = others.rows.drop_columns("group").append_column("group", groups)
        ours = self.rows.select(rows.column_names)
        return replace(self, rows=pa.concat_tables([ours, rows]).combine_chunks())

    def evenly(self, seconds: float) -> VideoTable:
        """Each video once for each so many of its seconds, and at least once."""
        counts = np.maximum(np.round(self.seconds / seconds), 1).astype(np.int64)
        if (counts == 1).all():
            return self
        spans = self.rows if self.has_spans else as_spans(self.rows)
        return replace(self, rows=spans.take(np.repeat(np.arange(len(self)), counts)))

    def is_kin_of(self, others: VideoTable) -> NDArray[np.bool_]:
        return positions(self.rows["kin"], others.rows["kin"]) >= 0

    def videos(self, rows: Sequence[int] | Integers) -> list[Video]:
        of_spans = ["first", *WHOLE.values()] if self.has_spans else []
        chosen = self.take(rows).rows.select(["path", "mtime", *INFO_COLUMNS, *of_spans])
        return [_video(self.root, **row) for row in chosen.to_pylist()]

    def hold_out(self, share: float) -> tuple[VideoTable, VideoTable]:
        """The rest, and about `share` of each class. Groups and copies stay whole."""
        if not 0 < share < 1:
            raise UserError(f"The share to hold out is {share}; choose one between 0 and 1.")
        held = self._below(share) if "place" in self.rows.column_names else None
        if held is None or held.all() or not held.any():
            held = held_rows(self.rows, share)
        if not held.any():
            raise UserError(
                f"No class in {self.root} has two unrelated videos, so none can be held out; "
                "add more videos."
            )
        return self.where(~held), self.where(held)

    def _below(self, share: float) -> NDArray[np.bool_]:
        sources = self.sources
        return np.isin(sources, sources[self.rows["place"].to_numpy() < share])


def too_many(lost: int, videos: int, example: Problem, most: float) -> str:
    return (
        f"{lost:,} of {videos:,} videos could not be decoded while it ran, such as "
        f"'{example.path}' ({example.reason}); restore them and run again, or raise "
        f"data.max_missing from {most}."
    )


def _video(root: Location, path: str, mtime: int, first: int | None = None, **info: Any) -> Video:
    whole = {} if first is None else {name: info.pop(column) for name, column in WHOLE.items()}
    is_span = whole and whole["frames"] > info["frames"]
    span = Span(VideoInfo(**info | whole), first or 0) if is_span else None
    return Video(root / path, VideoInfo(**info), mtime=mtime, span=span)
