"""The rows that `csj embed` has so far, kept beside its output so that it can go on later."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.video.records import Integers

FORMAT_VERSION = 1  # part of the folder's name, so that no release reads another's parts
SAVE_EVERY_S, SAVE_EVERY_BYTES = 20.0, 2 << 20


class Unfinished:
    """A folder of Arrow files, each of which lists the runs of rows that it holds.

    A run is a video's key, the number of the first row among that video's, and the count of rows.
    """

    def __init__(self, output: Location, *settings: object) -> None:
        """Only rows that were made with the same `settings` are found again."""
        about = json.dumps([FORMAT_VERSION, *settings])
        self._home = output.parent / f".{output.name[:100]}.unfinished"
        self._folder = self._home / hashlib.sha256(about.encode()).hexdigest()[:24]
        self._waiting: list[tuple[tuple[int, int, int], pa.Table]] = []
        self._bytes, self._saved_at = 0, time.monotonic()

    def add(self, key: int, numbers: Integers, rows: pa.Table) -> None:
        """The rows' `numbers` ascend, with gaps where frames failed to decode."""
        edges = [0, *(np.flatnonzero(np.diff(numbers) > 1) + 1).tolist(), len(rows)]
        for start, stop in pairwise(edges):
            self._waiting.append(((key, int(numbers[start]), stop - start), rows[start:stop]))
        self._bytes += rows.nbytes
        if self._bytes > SAVE_EVERY_BYTES or time.monotonic() - self._saved_at > SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        if self._waiting:
            runs, tables = zip(*self._waiting, strict=True)
            table = pa.concat_tables(tables).replace_schema_metadata({"runs": json.dumps(runs)})
            part = self._folder / f"{uuid.uuid4().hex}.arrow"
            with part.create() as file, pa.ipc.new_file(file, table.schema) as writer:
                writer.write_table(table.combine_chunks())
        self._waiting, self._bytes, self._saved_at = [], 0, time.monotonic()

    def saved(self) -> Saved:
        return Saved([part for part in self._folder.children() if part.name.endswith(".arrow")])

    def delete(self) -> None:
        self._home.delete()


class Saved:
    """What the parts held when it was made."""

    def __init__(self, parts: list[Location]) -> None:
        self._parts, self._read = parts, lru_cache(maxsize=4)(_read)

    def done(self, key: int) -> int:
        """How many of a video's rows need not be computed again."""
        return max((first + count for first, count, _, _ in self._runs_of(key)), default=0)

    def rows(self, key: int) -> Iterator[pa.Table]:
        """In order, and each once."""
        done = 0
        for first, count, part, offset in self._runs_of(key):
            if first + count > done:
                yield self._read(self._parts[part])[offset + max(done - first, 0) : offset + count]
                done = first + count

    def _runs_of(self, key: int) -> list[list[int]]:
        low, high = np.searchsorted(self._runs[0], [key, key + 1])
        return list(self._runs[1:, low:high].T.tolist())

    @cached_property
    def _runs(self) -> Integers:
        """(5, runs), in order: key, first row, count, part, and offset in the part."""
        found = [np.empty((5, 0), np.int64)]
        for number, part in enumerate(self._parts):
            runs = np.array(json.loads(_read(part).schema.metadata[b"runs"]), np.int64).T
            offsets = runs[2].cumsum() - runs[2]
            found.append(np.vstack([runs, np.full_like(offsets, number), offsets]))
        runs = np.hstack(found)
        return np.ascontiguousarray(runs[:, np.lexsort(runs[1::-1])])


def _read(part: Location) -> pa.Table:
    try:
        with part.open() as file:
            return pa.ipc.open_file(file).read_all()
    except pa.ArrowInvalid as error:
        raise UserError(f"{part} is damaged; delete {part.parent}, and start again.") from error
