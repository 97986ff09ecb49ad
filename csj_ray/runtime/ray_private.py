"""All that we use of Ray beyond its public API. `tests/runtime/on_ray` has a test for each."""

import json
import math
import re
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray._private import node, ray_constants, worker
from ray.autoscaler.v2.sdk import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.experimental.internal_kv import _internal_kv_get, internal_kv_get_gcs_client
from ray.util.placement_group import PlacementGroup

V1_SECONDS = 15  # three turns of the first autoscaler, in which it starts whatever it will


def listens_beyond_this_machine() -> bool:
    """Ray settles that as it is imported."""
    return bool(ray_constants.ENABLE_RAY_CLUSTER)


def is_started_here() -> bool:
    """Whether `ray.init` started the running Ray in this process, and did not join one."""
    return bool(worker._global_node and worker._global_node.is_head())


def init_without_servers(**options: Any) -> None:
    """Starts a Ray without its API server, and without the process that reads its logs.

    Even with the dashboard and usage statistics off, that server asks cloud metadata addresses
    where it is, and Ray has no setting against that.
    """
    starts = {name: getattr(node.Node, name) for name in ("start_api_server", "start_log_monitor")}
    try:
        for name in starts:
            setattr(node.Node, name, lambda *_, **__: None)
        ray.init("local", include_dashboard=False, **options)
    finally:
        for name, start in starts.items():
            setattr(node.Node, name, start)


def raised_by_worker(failure: BaseException) -> BaseException:
    """What a training function raised, which Ray Train keeps inside an exception of its own."""
    return getattr(failure, "_base_exc", failure)


def remove_placement_group(identity: bytes) -> None:
    """Of another process, which may be dead. Only a named group can be asked for."""
    ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID(identity)))


def without_backpressure(context: Any) -> dict[str, Any]:
    """Sets up a `DataContext`, and gives what the dataset's tasks need for it."""
    context.set_config("backpressure_policies.enabled", [])
    return {"_generator_backpressure_num_objects": -1}


def may_have_autoscaler() -> bool:
    """A cluster without one still has a monitor, which makes a type of node from each machine."""
    if is_autoscaler_v2():
        return True
    deadline = time.monotonic() + V1_SECONDS
    while not (report := _v1_status().get("autoscaler_report")) and time.monotonic() < deadline:
        time.sleep(0.5)  # the head has only just started
    kinds = report["active_nodes"] if report else []
    return bool(report) and not any(re.fullmatch("node_[0-9a-f]{56}", kind) for kind in kinds)


def autoscaler_answers(group: PlacementGroup) -> Iterator[bool | None]:
    """Whether it can bring machines for the group: None until that is known. Each is a new look."""
    return _v2_answers(group.id.hex()) if is_autoscaler_v2() else _v1_answers()


def _v2_answers(group: str) -> Iterator[bool | None]:
    listed_in = math.inf  # the first version of the cluster's state that has the group
    while True:
        reply = GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status())
        cluster, autoscaler = reply.cluster_resource_state, reply.autoscaling_state
        if any(group in gang.details for gang in cluster.pending_gang_resource_requests):
            listed_in = min(listed_in, cluster.cluster_resource_state_version)
        if any(group in gang.details for gang in autoscaler.infeasible_gang_resource_requests):
            yield False
        else:
            yield autoscaler.last_seen_cluster_resource_state_version >= listed_in or None


def _v1_answers() -> Iterator[bool | None]:
    """It does not say what it starts machines for, so only a refusal shows: it stays idle."""
    busy_at = time.monotonic()
    while True:
        report = _v1_status().get("autoscaler_report", {})
        kinds = report.get("node_availability_summary", {}).get("node_availabilities", {})
        is_sold_out = not all(kind["is_available"] for kind in kinds.values())
        if is_sold_out or any(map(report.get, ("pending_launches", "pending_nodes"))):
            busy_at = time.monotonic()
        yield False if time.monotonic() - busy_at > V1_SECONDS else None


def _v1_status() -> dict[str, Any]:
    return dict(json.loads(_internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS) or "{}"))
