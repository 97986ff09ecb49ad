"""A dataset whose files have been found and probed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.account import NAMED, USER, Account
from csj_ray.datasets.names import positions
from csj_ray.datasets.table import Problem, VideoTable
from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.video.records import DAMAGED_MARK, unpack

_REASONS = pa.schema({"path": pa.large_string(), "reason": pa.large_string()})


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Each video below the root is in a split, in `unlisted`, unusable or `passed_over`."""

    root: Location
    layout: str
    classes: tuple[str, ...]  # empty if there are no labels
    splits: dict[str, VideoTable]  # unchecked: to use one, call `videos`
    max_missing: float
    scored_split: str | None  # the labelled split that scores are reported on
    held_out: float = 0.0  # the share of "train" that became "test", for want of one
    origin: str | None = USER  # of the scored split
    unlisted: VideoTable | None = None  # for pretraining only
    passed_over: pa.Table = field(default_factory=_REASONS.empty_table)
    overlap: int = 0  # of those: listed for training, but related to a scored video
    also_in_train: int = 0  # scored videos of an official split that its training split repeats
    untrained: dict[str, list[str]] = field(default_factory=dict)  # classes, by split
    lists: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()  # the other text files
    other_files: dict[str, int] = field(default_factory=dict)  # neither videos nor text, by kind
    notes: tuple[str, ...] = ()
    seconds_per_draw: float | None = None  # in pretraining; None draws once from each video

    def passing_over(self, paths: pa.Array, reasons: pa.Array | str) -> Dataset:
        reasons = pa.repeat(reasons, len(paths)) if isinstance(reasons, str) else reasons
        more = pa.table([paths, reasons], _REASONS.names).cast(_REASONS)
        return replace(self, passed_over=pa.concat_tables([self.passed_over, more]))

    @cached_property
    def account(self) -> Account:
        passed_over = Counter(_kinds(self.passed_over["reason"]))
        listed = {
            split: len(videos) + len(videos.unusable) for split, videos in self.splits.items()
        }
        for split, videos in self.splits.items():
            passed_over.update(f"{kind} in {split}" for kind in _kinds(videos.unusable["reason"]))
        notes = [
            f"{split} has the class '{names[0]}', which train lacks"
            for split, names in self.untrained.items()
        ]
        if damaged := self._damaged():
            notes.append(f"usable, but with frames that are lost to damage: {len(damaged):,}")
        labels = self.splits["train"].labels if "train" in self.splits else np.empty(0)
        if 0 < (bare := int((labels < 0).sum())) < len(labels):
            notes.append(f"in train without a label, so for pretraining only: {bare:,}")
        return {
            "root": str(self.root),
            "layout": self.layout,
            "classes": len(self.classes),
            "lists": list(self.lists),
            "notes": [*self.notes, *self._span_notes(), *notes],
            "splits": {split: len(videos) for split, videos in self.splits.items()},
            "listed": listed | ({"train": listed["train"] + self.overlap} if self.overlap else {}),
            "unlisted": len(self.unlisted or ()),
            "scored_split": self.scored_split,
            "origin": self.origin,
            "held_out": self.held_out,
            "copies": self._copy_count() if self.held_out else 0,
            "overlap": self.overlap,
            "also_in_train": self.also_in_train,
            "passed_over": dict(passed_over) | self.other_files,
            "unread_files": len(self.unread),
            "unread_examples": list(self.unread[:NAMED]),
        }

    def _span_notes(self) -> Iterator[str]:
        for split, videos in self.splits.items():
            if videos.has_spans and len(videos):
                files = videos.files()[0]
                yield (
                    f"{split} has spans of {videos.seconds.sum() / 60:,.1f} minutes in all, from "
                    f"{len(files):,} recordings of {files.seconds.sum() / 60:,.1f} minutes"
                )

    def _damaged(self) -> list[Problem]:
        found: dict[str, bytes] = {}
        for videos in (*self.splits.values(), self.unlisted):
            if videos and "damaged" in videos.rows.column_names:
                rows = videos.rows.select(["path", "damaged"])
                rows = rows.filter(pc.match_substring(videos.rows["variant"], DAMAGED_MARK))
                found |= {row["path"]: row["damaged"] for row in rows.to_pylist()}
        return [
            Problem(path, f"damaged frames: {len(lost):,} are left out, from frame {lost[0]:,} on")
            for path, lost in zip(found, map(unpack, found.values()), strict=True)
        ]

    def _copy_count(self) -> int:
        copies = np.concatenate([videos.rows["copy"] for videos in self.splits.values()])
        return len(copies) - len(pc.unique(copies))

    def videos(self, split: str) -> VideoTable:
        if split not in self.splits:
            raise UserError(
                f"{self.root} has no '{split}' split, only {', '.join(self.splits)}; add its list "
                "or its folder."
            )
        videos = self.splits[split]
        lost = len(videos.unusable)
        listed = len(videos) + lost
        other = {"test": "val", "val": "test"}.get(split) if split == self.scored_split else None
        instead = f", or set data.score_on={other}" if self.splits.get(other or "") else ""
        if split == "train" and self.overlap and not len(videos):
            raise UserError(
                f"Every training video of {self.root} is a duplicate of a scored one, or shares "
                "its source; correct the lists, or set data.columns.group=none if the splits are "
                "meant to share sources or recordings."
            )
        if not listed:
            raise UserError(
                f"The {split} split of {self.root} has no videos; restore or remove its list or "
                f"its folder{instead}."
            )
        if not len(videos) or lost / listed > self.max_missing:
            path, reason = (column[0] for column in videos.unusable.columns)
            remedy = f"raise data.max_missing from {self.max_missing}"
            raise UserError(
                f"{lost:,} of the {listed:,} {split} videos of {self.root}, read as "
                f"'{self.layout}', are missing or broken, such as '{path}' ({reason}); check the "
                f"folder with `csj scan`{f', or {remedy}' if len(videos) else instead}."
            )
        return videos

    def scored_videos(self) -> VideoTable:
        if not self.scored_split:
            raise UserError(
                f"{self.root}, read as '{self.layout}', has no labelled videos to score on; give "
                "it lists with labels (data.columns.label names a table's column, or is 'folder'), "
                "or class folders with two or more unrelated videos each."
            )
        return self.videos(self.scored_split)

    @property
    def problems(self) -> list[Problem]:
        """The files that are left out, then the damaged and the identical ones that are kept."""
        left_out = [problem for videos in self.splits.values() for problem in videos.left_out]
        overlap = self.passed_over.filter(
            pc.match_substring(self.passed_over["reason"], " in both ")
        )
        left_out += [Problem(**row) for row in overlap.to_pylist()]
        return left_out + self._damaged() + self._copies()

    def _copies(self) -> list[Problem]:
        tables = [
            pa.table({"name": videos.names, "digest": videos.rows["digest"]})
            for videos in self.splits.values()
        ]
        paths, digests = pa.concat_tables(tables).combine_chunks().columns
        splits = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        names, firsts, problems = list(self.splits), positions(digests, digests), []
        for row in np.flatnonzero(firsts != np.arange(len(firsts))):
            first = firsts[row]
            ours, theirs = names[splits[row]], names[splits[first]]
            kind = (
                f"duplicate in {ours}"
                if ours == theirs
                else f"duplicate in both {theirs} and {ours}"
            )
            same = paths[row] == paths[first]
            detail = "listed twice" if same else f"the same bytes as {paths[first]}"
            problems.append(Problem(paths[row].as_py(), f"{kind}: {detail}"))
        return problems


def _kinds(reasons: pa.ChunkedArray) -> list[str]:
    return [reason.partition(":")[0] for reason in reasons.to_pylist()]
