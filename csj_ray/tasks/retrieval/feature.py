"""What retrieval adds: its settings, its node, and a figure."""

from dataclasses import dataclass
from typing import Any, Literal

from csj_ray.arguments import MOST_ROWS, NODE, Figure, up_to
from csj_ray.config.bounds import count, idle
from csj_ray.config.section import Section
from csj_ray.nodes.kind import ENCODING, Kind


@dataclass
class RetrievalConfig(Section):
    """Retrieval looks for each scored video's nearest training videos, and compares classes."""

    NAME = "retrieval"

    level: Literal["video", "clip"] = "video"
    """`video` averages each video's clips, and with `clip`, clips query clips."""
    clips: int = count(10)
    """The evenly spaced clips that are taken from each video."""
    workers: int | None = idle(count(None))
    """The GPUs, or CPU processes, that share the videos; null is `train.workers`."""


SETTINGS = {RetrievalConfig.NAME: RetrievalConfig}
KINDS = {"retrieval": Kind(1, "csj_ray.tasks.retrieval.node:run", "retrieval", ENCODING, scoring=1)}
_OPTIONS: dict[str, dict[str, Any]] = {
    **NODE,
    "queries": {"metavar": "N", "type": up_to(MOST_ROWS), "help": "(default: 8)"},
    "root": {"metavar": "FOLDER", "help": "the dataset, if it has moved"},
}
FIGURES = {
    "neighbours": Figure("csj_ray.tasks.retrieval.figure:show", "SOURCE", range(1, 2), _OPTIONS)
}
