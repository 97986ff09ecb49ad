"""A run's results, as Python programs get them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from csj_ray.errors import UserError, suggestion
from csj_ray.models import ENCODER_FILE
from csj_ray.records import Record
from csj_ray.records.finding import find_run


@dataclass(frozen=True)
class NodeResult:
    """What one node of a run came to. Its paths are absolute, or URIs."""

    name: str
    kind: str
    status: Literal["done", "failed", "skipped"]
    reused: bool  # whether the output held its result already
    metrics: dict[str, Any]  # such as "top1", with its interval in "top1_low" and "top1_high"
    settings: dict[str, Any] = field(repr=False)  # all of them, nested as in a recipe
    folder: str | None = field(repr=False)  # None if it was skipped before it had one
    encoder: str | None = field(repr=False)  # the file of the weights that it trained
    seconds: float | None = field(repr=False)  # that it took, when it was computed
    error: str | None = field(repr=False)  # why it failed, or was skipped
    is_trial: bool = field(repr=False)  # of a search, which goes on without one that fails


@dataclass(frozen=True)
class Results(Mapping[str, NodeResult]):
    """The finished nodes of one run, by name: `results["probe"].metrics["top1"]`."""

    id: str
    recipe: str
    output: str  # an absolute path, or a URI
    report: str | None  # the page, if the recipe has a `report` node
    nodes: dict[str, NodeResult]

    def __getitem__(self, name: str) -> NodeResult:
        if name not in self.nodes:
            raise KeyError(f"The run has no node '{name}'; {suggestion(name, self.nodes)}")
        return self.nodes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def __repr__(self) -> str:
        nodes = ", ".join(f"{name!r}: {node.status}" for name, node in self.items())
        return f"<Results of {self.recipe} in {self.output}: {nodes}>"


class RunFailed(UserError):
    """Some nodes of a run failed. `results` has those and all the others."""

    results: Results


def read_results(output: str | os.PathLike[str], run: str | int | None = None) -> Results:
    """The results of a run in an output: by its number in `csj runs` or its id, or the latest."""
    return results_of(find_run(output, run))


def results_of(record: Record) -> Results:
    nodes = {name: _node(record, name) for name in record.results}
    pages = (
        str(record.output / entry["folder"] / entry["metrics"]["page"])
        for entry in record.results.values()
        if entry["kind"] == "report" and entry["status"] == "done"
    )
    run = record.run
    return Results(run["id"], run["recipe"], str(record.output), next(pages, None), nodes)


def _node(record: Record, name: str) -> NodeResult:
    entry = record.results[name]
    folder = record.output / entry["folder"] if entry["folder"] else None
    encoder = folder / ENCODER_FILE if folder and entry["status"] == "done" else None
    return NodeResult(
        name,
        entry["kind"],
        entry["status"],
        entry["reused"],
        entry["metrics"],
        entry["config"],
        str(folder) if folder else None,
        str(encoder) if encoder and encoder.exists() else None,
        entry["seconds"],
        entry.get("error"),
        "trial" in entry,
    )
