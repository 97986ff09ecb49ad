"""All that we use of Ray beyond its public API. `tests/on_ray` has a test for each."""

import json
import re
import time
from typing import Any

import ray
from ray._private import node, ray_constants
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply
from ray.experimental.internal_kv import _internal_kv_get, internal_kv_get_gcs_client
from ray.util.placement_group import PlacementGroup

V1_SECONDS = 15  # three turns of the first autoscaler, in which it starts whatever it will


def listens_beyond_this_machine() -> bool:
    """Ray settles that as it is imported."""
    return bool(ray_constants.ENABLE_RAY_CLUSTER)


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


def machines_are_coming(group: PlacementGroup, asked_at: float) -> bool | None:
    """For a group that the present machines cannot hold. None until the autoscaler has decided."""
    if is_autoscaler_v2():
        reply = GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status())
        state = reply.autoscaling_state
        if any(group.id.hex() in gang.details for gang in state.infeasible_gang_resource_requests):
            return False
        return bool(state.pending_instance_requests or state.pending_instances) or None
    report = _v1_status().get("autoscaler_report", {})
    is_sold_out = any(
        not kind["is_available"]
        for kind in report.get("node_availability_summary", {})
        .get("node_availabilities", {})
        .values()
    )
    if is_sold_out or any(map(report.get, ("pending_launches", "pending_nodes", "failed_nodes"))):
        return True
    return False if time.monotonic() - asked_at > V1_SECONDS else None


def _v1_status() -> dict[str, Any]:
    return dict(json.loads(_internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS) or "{}"))
