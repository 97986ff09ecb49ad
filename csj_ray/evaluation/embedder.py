"""Embeds videos into a file, in memory that does not grow with them, and after any interruption."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace

import pyarrow as pa
from tqdm import tqdm

from csj_ray.datasets import Problem
from csj_ray.errors import UserError
from csj_ray.evaluation.decoding import DAMAGED, Faults
from csj_ray.evaluation.embeddings import Origin, as_table, write_embeddings
from csj_ray.evaluation.encoder import Encoder
from csj_ray.evaluation.selection import Selection
from csj_ray.evaluation.unfinished import Saved, Unfinished
from csj_ray.evaluation.windows import Rows, Timeline
from csj_ray.storage import Location

_PROGRESS = "Embedding: {percentage:3.0f}%|{bar}| of {total:,} videos [{elapsed}<{remaining}]"


@dataclass
class Embedder:
    encoder: Encoder
    videos: Selection
    origin: Origin
    skip: Callable[[Problem], None]  # is told of each video that lacks some or all of its rows
    reused: int = 0  # rows, from an interrupted run
    embedded: int = 0  # videos that have a row in the file
    _keys: list[int] = field(default_factory=list)
    _counts: list[int] = field(default_factory=list)  # the rows that each video should have
    _faults: Faults = field(default_factory=dict)

    def write(self, output: Location) -> int:
        """Returns the number of rows."""
        settings = asdict(replace(self.origin, encoder_file=""))  # it may have moved
        unfinished = Unfinished(output, settings, self._is_timed)
        try:
            self._compute(unfinished)
        finally:
            unfinished.save()
        count = write_embeddings(output, self._in_order(unfinished.saved()), self.origin)
        unfinished.delete()
        return count

    @property
    def _is_timed(self) -> bool:
        return self.videos.has_spans or self.origin.every is not None

    def _compute(self, unfinished: Unfinished) -> None:
        left, total = self._left(unfinished.saved()), len(self.videos)
        bar = tqdm(total=total, delay=2, disable=None, bar_format=_PROGRESS)
        with bar, self.encoder.passes() as passes:
            for rows, places, features in self.encoder.encode_rows(left, self._faults, passes):
                if not features.isfinite().all():
                    raise UserError(
                        "The encoder gives features that are not finite; check its weights."
                    )
                times, numbers = rows.times[places] if self._is_timed else None, rows.first + places
                table = as_table(self.videos.name(rows.video.file), times, features.numpy())
                unfinished.add(self._keys[rows.source], numbers, table)
                bar.update(rows.source + (numbers[-1] + 1) / self._counts[rows.source] - bar.n)

    def _left(self, saved: Saved) -> Iterator[Rows]:
        every, clips = self.origin.every, self.origin.clips
        for source, (video, span) in enumerate(self.videos):
            timeline = Timeline(video, self.encoder.clip, span)
            self._keys.append(key := _key(timeline))
            self._counts.append(1 if every is None else timeline.count(every))
            self.reused += (done := saved.done(key))
            if every is not None:
                yield from timeline.windows(source, every, clips, done)
            elif not done:
                yield timeline.whole(source, clips)

    def _in_order(self, saved: Saved) -> Iterator[pa.Table]:
        each = zip(self.videos, self._keys, self._counts, strict=True)
        for source, ((video, _), key, expected) in enumerate(each):
            count = 0
            for table in saved.rows(key):
                count += len(table)
                yield table
            self.embedded += bool(count)
            if count < expected or source in self._faults:
                part = f"{expected - count:,} of its {expected:,} windows: " if count else ""
                part = "some of its clips: " if count == expected else part
                reason = self._faults.get(source, DAMAGED)  # or an earlier run found it
                self.skip(Problem(self.videos.name(video.file), part + reason))


def _key(timeline: Timeline) -> int:
    """It changes if the video's bytes do."""
    video = timeline.video
    about = repr((str(video.file), video.info.frames_key, timeline.start, timeline.end))
    return int.from_bytes(hashlib.sha256(about.encode()).digest()[:8]) >> 2
