"""A node that is ready to run: all that its workers need, in a form that pickles."""

from dataclasses import dataclass, field
from typing import Any

from csj_ray.config.schema import Config
from csj_ray.storage import Location

Metrics = dict[str, Any]
STOP_FILE = "stop"


@dataclass(frozen=True)
class Needs:
    workers: int = 1
    device: str = "cpu"
    precision: str = "fp32"
    threads: int = 1  # of each worker
    decoders: int = 1  # tasks of each worker
    cpus: int = 0  # that all its workers count for
    reserves: bool = True  # whether Ray is asked for those CPUs; if not, they are all there are

    @property
    def gpus(self) -> int:
        return self.workers if self.device == "cuda" else 0


@dataclass(frozen=True)
class Job:
    name: str
    kind: str
    config: Config
    folder: Location  # the node's own, in the output
    tensorboard: Location  # its TensorBoard folder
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
    other_weights: dict[str, Location] = field(default_factory=dict)  # by `Kind.other_weights`
    candidates: dict[str, Location] = field(default_factory=dict)  # folders, if it compares them
    undecided: tuple[str, ...] = ()  # of `Kind.settles`
    needs: Needs = field(default_factory=Needs)  # these two are set as it starts
    scratch: Location | None = None  # the run's; a file in it asks the job to stop
