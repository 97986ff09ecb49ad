"""Frees the CPUs and GPUs of training workers whose trial was killed.

Ray Train does so only by way of the API server. Where there is none, as in a local run, they would
be held until the run ends, and no retry could have them.
"""

import ray
from ray.util.placement_group import PlacementGroup

from csj_ray.nodes.job import Job
from csj_ray.storage import Location


def record_reservation(job: Job, storage: Location) -> None:
    """Called by one of the job's workers."""
    group = ray.util.get_current_placement_group()
    assert group is not None
    _file(job, storage).write_bytes(group.id.binary(), durable=False)


def release_reservation(job: Job, storage: Location) -> None:
    """Harmless if Ray Train has freed it already."""
    if (file := _file(job, storage)).exists():
        ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID(file.read_bytes())))


def _file(job: Job, storage: Location) -> Location:
    return storage / "reservations" / job.folder.name
