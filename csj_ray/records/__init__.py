"""What a run writes down about itself, in `<output>/runs/<id>/`.

results.json maps each finished node's name to its entry; `<output>/results.json` is a copy of the
latest. run.json has the recipe, its tables, and the state of every node, finished or not.
"""

from dataclasses import dataclass
from typing import Any

from csj_ray.errors import UserError
from csj_ray.storage import Location, check_format

FORMAT_VERSION = 1
RUNS, RUN_FILE, RESULTS_FILE = "runs", "run.json", "results.json"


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
    ids = [run.name for run in (output / RUNS).children() if (run / RUN_FILE).exists()]
    if not ids:
        raise UserError(
            f"{output} holds no run; name the folder that was the `output` of `csj run`."
        )
    return ids


def read_record(output: Location, run_id: str | None = None) -> Record:
    """The run of that id, or else the latest."""
    folder = output / RUNS / (run_id or run_ids(output)[-1])
    run = (folder / RUN_FILE).read_json()
    check_format(run.get("format_version"), FORMAT_VERSION, folder / RUN_FILE)
    return Record(output, run, (folder / RESULTS_FILE).read_json())
