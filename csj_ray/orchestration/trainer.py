"""Runs a job on several workers with Ray Train: NCCL on GPUs, and gloo on CPUs."""

import os
import tempfile
import uuid
from dataclasses import replace
from typing import Any, cast

import ray
import ray.train
from ray.train.torch import get_device
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer
from torch import distributed

from csj_ray.errors import UserError
from csj_ray.orchestration.execution import Assignment, Outcome, execute
from csj_ray.orchestration.reservations import record_reservation
from csj_ray.orchestration.resources import worker_resources
from csj_ray.orchestration.streams import RayMapper
from csj_ray.orchestration.trainer_backend import Meeting
from csj_ray.storage import Location
from csj_ray.training.journal import Interrupted

# Ray Train looks at its workers every 2 s unless told otherwise, and that delays every finish.
_BRISK = {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5"}


def fit(assignment: Assignment, data: Any, storage: Location, is_local: bool) -> Outcome:
    """`data` is a reference to the job's data. The engine retries, so Ray Train does not."""
    needs = assignment.needs
    backend = "nccl" if needs.gpus else "gloo"
    os.environ.update(_BRISK)
    with tempfile.TemporaryDirectory() as folder:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"assignment": assignment, "data": data, "storage": storage},
            torch_config=Meeting(backend, file=f"{folder}/store" if is_local else None),
            scaling_config=ScalingConfig(
                num_workers=needs.workers,
                use_gpu=bool(needs.gpus),
                resources_per_worker=worker_resources(needs),
            ),
            run_config=RunConfig(
                name=uuid.uuid4().hex,
                storage_path=storage.path,
                storage_filesystem=storage.filesystem,
                failure_config=FailureConfig(max_failures=0, controller_failure_limit=10),
            ),
        )
        try:
            result: Any = trainer.fit()
        except ray.train.WorkerGroupError as error:
            for failure in error.worker_failures.values():
                cause = getattr(failure, "_base_exc", failure)
                if isinstance(cause, Interrupted | UserError | OSError):
                    raise cause from error
            raise ConnectionError(f"A training worker was lost: {_last_line(error)}") from error
    return cast(Outcome, result.return_value)


def _work(config: dict[str, Any]) -> Outcome:
    assignment: Assignment = config["assignment"]
    assignment = replace(assignment, job=replace(assignment.job, data=ray.get(config["data"])))
    context = ray.train.get_context()
    neighbours, rank = context.get_local_world_size(), context.get_world_rank()
    mapper = RayMapper(assignment.needs.decoders, neighbours, context.get_experiment_name())
    if rank == 0:
        record_reservation(assignment.job, config["storage"])
    return execute(assignment, mapper, rank, get_device(), distributed.new_group(backend="gloo"))


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1][:300]
