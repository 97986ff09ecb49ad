"""Whether a stored result, and the files beside it, can still be relied on."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from csj_ray.graph import lost_videos as losses
from csj_ray.graph.footing import scored_videos
from csj_ray.graph.node import Node
from csj_ray.models import ENCODER_FILE
from csj_ray.nodes.job import Job
from csj_ray.nodes.kind import Videos, find_kind
from csj_ray.nodes.store import lost_videos, read_result
from csj_ray.storage import Location

if TYPE_CHECKING:
    from csj_ray.graph.planner import Planned


def is_outdated(planned: Planned) -> bool:
    """Whether a stored result must be scored again. Its checkpoints still hold."""
    if (result := read_result(planned.job.folder)) is None:
        return False
    lost = result.get("undecodable", {})
    return bool(
        (result.get("scoring", 0) != planned.kind.scoring and _has_checkpoints(planned))
        or losses.recovered(lost, planned.videos)
        or too_many_lost(planned, lost)
    )


def _has_checkpoints(planned: Planned) -> bool:
    """Those that scoring it again takes, if any: a newer scoring is not worth training again."""
    job = planned.job
    read = [folder for kind, folder in job.inputs.items() if find_kind(kind).gives_weights]
    trained = [job.folder] if planned.kind.schedule(job.config) else read
    return all((folder / "checkpoints").children() for folder in trained)


def too_many_lost(planned: Planned, lost: losses.Lost) -> str | None:
    data = planned.kind.data(planned.job.config)
    return losses.too_many_lost(lost, planned.videos, data.max_missing) if data else None


def is_lossy(node: Node, folder: Location, videos: Sequence[Videos]) -> bool:
    """Whether what the folder holds was made without some videos that are now back.

    The node then takes another key, and so do its descendants. Losing a scored video, or one
    that a cache was to hold, spoils nothing that cannot be done again in place.
    """
    if node.kind.stores_frames or not (lost := lost_videos(folder)):
        return False
    back, scored = losses.recovered(lost, videos), scored_videos(node.kind, videos)
    return len(back) > (0 if scored is None else len(losses.rows_of(back, scored)))


def has_lost_files(node: Node, job: Job) -> bool:
    if (result := read_result(job.folder)) is None:
        return False
    if node.kind.is_intact:
        return not resolve_name(node.kind.is_intact)(job, result["metrics"])
    encoder = job.folder / ENCODER_FILE
    if node.kind.gives_weights and not encoder.exists():
        return True
    return bool(result.get("encoder") and encoder.hashed() != result["encoder"])
