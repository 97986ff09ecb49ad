"""Files that label every frame of a video."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.names import Integers
from csj_ray.datasets.text import SEPARATOR, Lines, whole_numbers
from csj_ray.errors import UserError
from csj_ray.storage import Location

LABEL = r'"?(?P<label>[^\s\p{Z},;|"]+)"?'
PREDICTION_HEADER = "### Frame level recognition: ###"
MOST_FRAMES = 50_000_000  # of one video: nineteen days at 30 fps

_SPAN = rf'"?(?P<first>\d{{1,9}}) ?[-–] ?(?P<last>\d{{1,9}})"?{SEPARATOR}+{LABEL}'  # noqa: RUF001


@dataclass(frozen=True)
class Runs:
    """A label for each frame, kept as runs of frames. Neighbouring runs differ in label."""

    labels: tuple[str, ...]
    ends: tuple[int, ...]  # one past each run's last frame

    @staticmethod
    def of(labels: Sequence[str], lengths: Sequence[int]) -> Runs:
        spans = (span for span in zip(labels, lengths, strict=True) if span[1])
        merged = [(k, sum(n for _, n in group)) for k, group in groupby(spans, lambda s: s[0])]
        ends = np.cumsum([length for _, length in merged])
        return Runs(tuple(label for label, _ in merged), tuple(ends.tolist()))

    @staticmethod
    def of_numbers(numbers: Integers, classes: Sequence[str]) -> Runs:
        ends = np.append(np.flatnonzero(np.diff(numbers)) + 1, len(numbers))
        return Runs(tuple(classes[number] for number in numbers[ends - 1]), tuple(ends.tolist()))

    @property
    def frames(self) -> int:
        return self.ends[-1]

    @property
    def lengths(self) -> list[int]:
        return list(np.diff(self.ends, prepend=0).tolist())

    def fitted(self, frames: int) -> Runs:
        """Cut at the end, or with the last label drawn out."""
        ends = [*np.minimum(self.ends[:-1], frames), frames]
        return Runs.of(self.labels, np.diff(ends, prepend=0).tolist())

    def numbers_at(self, frames: Integers, classes: Sequence[str]) -> Integers:
        """Each frame's place in `classes`. A frame past the end has the last label."""
        numbers = np.array([classes.index(label) for label in self.labels], np.int64)
        return numbers[np.searchsorted(self.ends[:-1], frames, "right")]

    def each_frame(self) -> list[str]:
        return list(np.repeat(np.array(self.labels, object), self.lengths))


def read_frame_labels(file: Location) -> list[str]:
    """The label of each frame, from a ground-truth or prediction file."""
    return read_runs(file).each_frame()


def read_runs(file: Location) -> Runs:
    """Reads a label to a line, MS-TCN's one line of predictions, or Breakfast's `1-30 SIL`."""
    if not file.exists() or file.is_dir():
        raise UserError(f"There is no file of labels at {file}; check the path.")
    raw = Lines.raw(file)
    # A long video has few distinct lines, so only the first of each run of them is looked at.
    text, lengths = _repeats(raw.text)
    firsts = np.cumsum(lengths) - lengths + 1
    lines = Lines(file, text, firsts).cleaned()
    lengths = lengths[np.searchsorted(firsts, lines.numbers)]
    if lines.matching(f"^{SEPARATOR}*{_SPAN}{SEPARATOR}*$").any():
        return _spans(lines)
    if text[0].as_py().strip().startswith(PREDICTION_HEADER) and len(lines.text) == 1:
        words, lengths = _repeats(
            pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines.text)).values
        )
        lines = Lines(file, words, np.full(len(words), lines.numbers[0]))
    found = pc.extract_regex(lines.text, f"^{SEPARATOR}*{LABEL}{SEPARATOR}*$")
    lines.require(found.is_valid(), "is not one label; put one on each line, with no space in it")
    return Runs.of(found.field("label").to_pylist(), lengths.tolist())


def one_word(label: str) -> str:
    """MS-TCN's files cannot hold the spaces that a table's labels may have."""
    return re.sub(r'[\s,;|"]', "_", label)


def _words(runs: Runs) -> list[str]:
    return Runs(tuple(map(one_word, runs.labels)), runs.ends).each_frame()


def write_ground_truth(file: Location, runs: Runs) -> None:
    file.write_bytes("".join(f"{label}\n" for label in _words(runs)).encode(), durable=False)


def write_prediction(file: Location, runs: Runs) -> None:
    file.write_bytes(f"{PREDICTION_HEADER}\n{' '.join(_words(runs))}".encode(), durable=False)


def _repeats(text: pa.Array) -> tuple[pa.Array, Integers]:
    encoded = pc.run_end_encode(text, pa.int64())
    return encoded.values, np.diff(np.asarray(encoded.run_ends), prepend=0)


def _spans(lines: Lines) -> Runs:
    """Frames count from 1, and a span holds both its ends. A join may be a frame out."""
    lines, found = lines.records(_SPAN, "a span of frames and a label, as in '1-30 SIL'")
    firsts, lasts = whole_numbers(found["first"]), whole_numbers(found["last"])
    lines.require(lasts <= MOST_FRAMES, f"goes past frame {MOST_FRAMES:,}; correct it")
    lines.require(lasts >= np.maximum(firsts - 1, 1), "ends before it starts; correct it")
    lines.require(
        np.abs(firsts - np.append(0, lasts[:-1]) - 1) <= 1,
        "does not start where the frames before it end; label every frame once, in order",
    )
    lengths = np.diff(np.maximum.accumulate(lasts), prepend=0)
    return Runs.of(found["label"].to_pylist(), lengths.tolist())
