"""Runs a job on several workers with Ray Train: NCCL on GPUs, and gloo on CPUs."""

import os
import tempfile
import traceback
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import ray
import ray.train
import torch
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from csj_ray.nodes.execution import Outcome, execute, memory_setting
from csj_ray.nodes.failures import Failure, explain, one_line
from csj_ray.nodes.job import Job
from csj_ray.nodes.resources import worker_resources
from csj_ray.runtime import rendezvous
from csj_ray.runtime.feed.mapper import RayMapper
from csj_ray.runtime.preflight import machines, name_of, this_machine_name
from csj_ray.runtime.ray_private import raised_by_worker
from csj_ray.runtime.reservations import record_reservation
from csj_ray.training.journal import Interrupted

# Ray Train looks at its workers every 2 s unless told otherwise, and that delays every finish.
_BRISK = {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5"}
train: Any = ray.train  # its names are typed as the first Ray Train's


class _JoiningThemselves(TorchConfig):
    """Ray's own start would wait half an hour for a blocked port, and then name no machine."""

    @property
    def backend_cls(self) -> Any:
        class Backend(TorchConfig().backend_cls):  # type: ignore[misc]
            def on_start(self, *_: object) -> None:
                pass

        return Backend


def fit(job: Job, data: Any, is_local: bool, patience: float) -> Outcome:
    """`data` is a reference to the job's data. The engine retries, so Ray Train does not."""
    needs = job.needs
    os.environ.update(_BRISK)
    with tempfile.TemporaryDirectory() as folder:  # we report nothing, so no other machine needs it
        store_file = f"{folder}/store" if is_local else None
        trainer = cast(Any, TorchTrainer)(
            _work,
            train_loop_config={"arguments": (job, data, store_file, patience)},
            torch_config=_JoiningThemselves(),
            scaling_config=train.ScalingConfig(
                num_workers=needs.workers,
                use_gpu=bool(needs.gpus),
                resources_per_worker=worker_resources(needs),
            ),
            run_config=train.RunConfig(
                name=uuid.uuid4().hex,
                storage_path=folder,
                failure_config=train.FailureConfig(max_failures=0, controller_failure_limit=10),
            ),
        )
        try:
            return cast(Outcome, trainer.fit().return_value)
        except train.WorkerGroupError as error:
            raise _first_cause(error) from None
        except train.ControllerError as error:
            cause = one_line(error.controller_failure)
            raise Failure(f"The workers could not be started: {cause}", True) from error


def _first_cause(error: Any) -> BaseException:
    """When one worker fails or is lost, the others fail for want of it."""
    raised = {rank: raised_by_worker(each) for rank, each in sorted(error.worker_failures.items())}
    for rank, each in raised.items():
        if not isinstance(each, Failure | Interrupted):
            cause = one_line(getattr(each, "health_check_failure", each))
            return Failure(f"Worker {rank} was lost: {cause}", True, str(each))
    lost = Failure(one_line(error), True)
    return min(raised.values(), key=lambda each: getattr(each, "may_retry", False), default=lost)


def _work(config: dict[str, Any]) -> Outcome:
    job, data, store_file, patience = config["arguments"]
    context = train.get_context()
    rank = context.get_world_rank()
    try:
        if rank == 0:
            record_reservation(job)
        device, world, store = get_device(), context.get_world_size(), _store(store_file, rank)
        peers = rendezvous.join(store, rank, world, device, _machine_names(), patience)
        neighbours, group = context.get_local_world_size(), context.get_experiment_name()
        mapper = RayMapper(job.needs.decoders, neighbours, group, patience)
        whole = replace(job, data=ray.get(data))
        return execute(whole, mapper, rank, device, peers)
    except Interrupted:
        raise
    except Exception as error:
        found = explain(error, memory_setting(job), f"Worker {rank} on {this_machine_name()}")
        raise Failure(found.message, found.may_retry, traceback.format_exc()) from None


def _store(file: str | None, rank: int) -> Callable[[], Any]:
    """On one machine they meet through a file, since the TCP store listens on every interface."""
    address, distributed = ray.util.get_node_ip_address(), cast(Any, torch.distributed)
    rendezvous.use_interface_of(address)
    if file:
        return partial(distributed.FileStore, file, train.get_context().get_world_size())
    server = None if rank else distributed.TCPStore(address, 0, None, True, wait_for_workers=False)
    address, port = broadcast_from_rank_zero(server and (address, server.port))
    return lambda: server or distributed.TCPStore(address, port)


def _machine_names() -> list[str]:
    group = ray.util.placement_group_table(ray.util.get_current_placement_group())
    alive = machines()
    return sorted({name_of(alive[i]) for i in group["bundles_to_node_id"].values() if i in alive})
