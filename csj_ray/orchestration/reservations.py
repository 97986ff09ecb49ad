"""Frees the CPUs and GPUs of training workers whose trial was killed.

Ray Train does so only by way of the API server. Where there is none, as in a local run, they would
be held until the run ends, and no retry could have them.
"""

import ray

from csj_ray.orchestration.execution import Assignment
from csj_ray.orchestration.ray_private import remove_placement_group
from csj_ray.storage import Location


def record_reservation(assignment: Assignment) -> None:
    """Called by one of the job's workers."""
    group = ray.util.get_current_placement_group()
    assert group is not None
    _file(assignment).write_bytes(group.id.binary(), durable=False)


def release_reservation(assignment: Assignment) -> None:
    """Harmless if Ray Train has freed it already."""
    if (file := _file(assignment)).exists():
        remove_placement_group(file.read_bytes())


def _file(assignment: Assignment) -> Location:
    """Beside the stop file, in the run's scratch folder."""
    return assignment.stop_file.parent / "reservations" / assignment.job.folder.name
