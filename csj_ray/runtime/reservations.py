"""Frees the CPUs and GPUs of training workers whose trial was killed.

Ray Train does so only by way of the API server. Where there is none, as in a local run, they would
be held until the run ends, and no retry could have them.
"""

import ray

from csj_ray.nodes.job import Job
from csj_ray.runtime.ray_private import remove_placement_group
from csj_ray.storage import Location


def record_reservation(job: Job) -> None:
    """Called by one of the job's workers."""
    group = ray.util.get_current_placement_group()
    assert group is not None
    _file(job).write_bytes(group.id.binary(), durable=False)


def release_reservation(job: Job) -> None:
    """Harmless if Ray Train has freed it already."""
    if (file := _file(job)).exists():
        remove_placement_group(file.read_bytes())


def _file(job: Job) -> Location:
    assert job.scratch is not None
    return job.scratch / "reservations" / job.folder.name
