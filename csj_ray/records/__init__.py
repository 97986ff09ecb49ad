"""What a run writes down about itself, in `<output>/runs/<id>/`.

results.json maps each finished node's name to its entry; `<output>/results.json` is a copy of the
latest. run.json has the recipe, its tables, and the state of every node, finished or not.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from typing import Any

from csj_ray.errors import UserError
from csj_ray.storage import Location, check_format

FORMAT_VERSION = 1
RUNS, RUN_FILE, RESULTS_FILE = "runs", "run.json", "results.json"
READERS = 16  # threads


@dataclass(frozen=True)
class Record:
    output: Location  # the entries' `folder`s lie below it
    run: dict[str, Any]
    results: dict[str, dict[str, Any]]

    def write(self) -> None:
        folder = self.output / RUNS / self.run["id"]
        (folder / RESULTS_FILE).write_json(self.results)
        (folder / RUN_FILE).write_json({"format_version": FORMAT_VERSION, **self.run})
        (self.output / RESULTS_FILE).write_json(self.results)


def run_ids(output: Location) -> list[str]:
    """Oldest first."""
    folders = (output / RUNS).children()
    found = _each(output, lambda folder: (folder / RUN_FILE).exists(), folders)
    ids = [folder.name for folder in compress(folders, found)]
    if not ids:
        raise UserError(
            f"{output} holds no run; name the folder that was the `output` of `csj run`."
        )
    return ids


def read_record(output: Location, run_id: str | None = None) -> Record:
    """The run of that id, or else the latest."""
    folder = output / RUNS / (run_id or run_ids(output)[-1])
    try:
        run = (folder / RUN_FILE).read_json()
        check_format(run.get("format_version"), FORMAT_VERSION, folder / RUN_FILE)
        return Record(output, run, (folder / RESULTS_FILE).read_json())
    except (ValueError, AttributeError, FileNotFoundError) as error:
        raise UserError(f"The record in {folder} is damaged; restore or delete it.") from error


def read_records(output: Location, ids: Iterable[str]) -> Iterator[Record | UserError]:
    """Each record, or why it cannot be read."""

    def read(run_id: str) -> Record | UserError:
        try:
            return read_record(output, run_id)
        except UserError as error:
            return error

    return _each(output, read, ids)


def _each[A, B](output: Location, ask: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """An object store is asked for several at once."""
    with ThreadPoolExecutor(READERS) as pool:
        yield from map(ask, items) if output.is_local else pool.map(ask, items)
