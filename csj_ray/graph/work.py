"""The state of one node in a run, and its entry in the results."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from csj_ray.config.validation import Values
from csj_ray.datasets import Problem
from csj_ray.graph.node import Node
from csj_ray.graph.planner import Planned
from csj_ray.nodes.job import Needs
from csj_ray.nodes.store import Result, Store
from csj_ray.records import FORMAT_VERSION
from csj_ray.training.journal import LOG_FILE

if TYPE_CHECKING:
    from csj_ray.graph.search import Search

FINISHED = ("done", "failed", "skipped")
LEFT_OUT_SHOWN = 100  # in results.json


@dataclass(eq=False)
class Work:
    node: Node
    status: str = "waiting"  # then "running", and at last one of FINISHED
    planned: Planned | None = None
    needs: Needs = field(default_factory=Needs)
    result: Result = field(default_factory=dict)
    reused: bool = False
    error: str | None = None  # why it failed, or was skipped
    failures: int = 0  # since `checkpoint`
    checkpoint: int = 0
    claim: ExitStack | None = None
    held_up: bool = False  # by another run that is computing it
    found: Values = field(default_factory=dict)  # a trial's settings, or a search's winner's
    budget: float = 1.0
    search: Search | None = None  # these two are a searching node's
    trials: list[Work] = field(default_factory=list)
    trial_of: Work | None = None
    summary_of: str | None = None  # a hash of the scores that it sums up, if it `summarises`

    @property
    def is_finished(self) -> bool:
        return self.status in FINISHED

    @property
    def handed_down(self) -> Values:
        """The settings that its descendants take."""
        return self.found | {key: self.result["metrics"][key] for key in self.node.undecided}

    def left_out(self) -> list[Problem]:
        """The videos that its datasets lack, and those that failed to decode as it ran."""
        met = [Problem(*each) for each in self.result.get("undecodable", {}).items()]
        return [*(self.planned.left_out if self.planned else []), *met]

    def scores(self) -> dict[str, Any]:
        """Its metrics, with the counts that stand beside them, and the account of its data."""
        planned, metrics = self.planned, dict(self.result.get("metrics", {}))
        if metrics and planned and planned.videos:
            metrics |= {"left_out": len(self.left_out()), **planned.footing}
        return {"metrics": metrics, "data": planned and getattr(planned.job.data, "account", None)}

    def state(self, store: Store) -> dict[str, Any]:
        """Its part of run.json."""
        return {
            "status": self.status,
            "kind": self.node.kind_name,
            "parents": [parent.name for parent in self.node.parents],
            "folder": self.planned and store.relative(self.planned.job.folder),
        }

    def entry(self, store: Store) -> dict[str, Any]:
        """Its part of results.json."""
        planned, left_out = self.planned, self.left_out()
        entry = {
            "format_version": FORMAT_VERSION,
            **self.state(store),
            "reused": self.reused,
            **self.scores(),
            "key": planned and planned.key,
            "scored_videos": planned and planned.scored_fingerprint,
            "stands_for": self.node.stands_for,
            "left_out": [asdict(problem) for problem in left_out[:LEFT_OUT_SHOWN]],
            "config": asdict(planned.job.config if planned else self.node.config),
            **{
                name: self.result.get(name)
                for name in ("versions", "precision", "frame_cache", "seconds")
            },
        }
        if self.error:
            entry["error"] = self.error
        if self.status == "failed" and planned:
            entry["log"] = str(planned.job.folder / LOG_FILE)
        if self.found:
            entry["winner" if self.search else "trial"] = self.found
        return entry
