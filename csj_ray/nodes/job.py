"""A node that is ready to run: all that its workers need, in a form that pickles."""

from dataclasses import dataclass, field
from typing import Any

from csj_ray.config.schema import Config
from csj_ray.storage import Location

Metrics = dict[str, Any]


@dataclass(frozen=True)
class Job:
    name: str
    kind: str
    config: Config
    folder: Location  # the node's own, in the output
    curves: Location  # its TensorBoard folder
    cache_dir: Location
    data: Any = None  # what the kind's `open_data` gave
    weights: Location | None = None  # to start from; None is random
    cached: bool = False  # whether to read frames from the frame cache
    inputs: dict[str, Location] = field(default_factory=dict)  # folders, by `Kind.reads`
    budget: float = 1.0  # the share of the schedule to train, below 1 on a rung of a search
    parents: dict[str, dict[str, Any]] = field(default_factory=dict)  # entries of results.json
    run: dict[str, Any] = field(default_factory=dict)  # run.json; these two are for summaries
    cache_is_whole: bool = False  # whether the frame cache was built to hold all of its videos
    provenance: dict[str, Any] | None = None  # for the weights that it writes
    plugins: tuple[str, ...] = ()  # the "module:NAME"s that it runs
    source: str | None = None  # the hash of the user's code among them
