"""Starts Ray on this machine or attaches to a cluster, when it is first needed."""

import logging
import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from csj_ray.config.schema import RunConfig
from csj_ray.errors import UserError
from csj_ray.nodes.resources import usable_cores
from csj_ray.parallel import Mapper, map_on_cores, sharing_after
from csj_ray.runtime.leaving import leave_cluster

if TYPE_CHECKING:
    from csj_ray.runtime.autoscaling import Autoscaler
    from csj_ray.runtime.preflight import Preflight

SECONDS_BEFORE_RAY = 2  # of a job in this process, before a cluster is given the rest

# One progress bar of ours stands for all of Ray's output, and results are in our own store.
QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_SCHEDULER_EVENTS": "0",
    "RAY_TRAIN_V2_ENABLED": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000000",
    "TUNE_WARN_THRESHOLD_S": "1000000000",
}


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def resolve_runtime(runtime: str) -> str:
    if runtime == "local" and in_ray_job():
        raise UserError("runtime=local would start a second Ray inside this Ray job; leave it out.")
    return runtime if runtime != "auto" else "cluster" if in_ray_job() else "local"


def local_environment() -> dict[str, str]:
    """What keeps a local Ray on this machine. It must be set before Ray is imported."""
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: listen on 127.0.0.1 alone
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_worker_maximum_startup_concurrency": str(4 * usable_cores()),  # or it warns of them
        "RAY_enable_metrics_collection": "0",  # these two feed only the dashboard
        "RAY_task_events_report_interval_ms": "0",
        "RAY_TRAIN_ENABLE_STATE_ACTOR_RECONCILIATION": "0",  # it would ask the dashboard
    }


class Session:
    def __init__(
        self, runtime: str, wait_for_machines: float = RunConfig.wait_for_machines
    ) -> None:
        self.runtime, self.wait_for_machines = resolve_runtime(runtime), wait_for_machines
        self.preflight: Preflight | None = None  # on a cluster, once its machines are checked
        self._started = False
        os.environ.update(QUIET)
        if self.runtime == "local" and "ray" not in sys.modules:
            os.environ.update(local_environment())

    @cached_property
    def autoscaler(self) -> Autoscaler:
        from csj_ray.runtime.autoscaling import Autoscaler

        return Autoscaler(self.wait_for_machines, partial(tqdm.write, file=sys.stderr))

    @property
    def patience(self) -> float:
        """Seconds for which decoding waits for a CPU. Where none can come, sharing anew is best."""
        can_grow = self.runtime == "cluster" and self.autoscaler.exists
        return self.wait_for_machines if can_grow else 0

    def start(self) -> None:
        import ray

        if ray.is_initialized():
            return
        options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        if self.runtime == "local":
            _start_local(options)
        else:
            try:
                ray.init(os.environ.get("RAY_ADDRESS") or "auto", **options)
            except ConnectionError as error:
                raise UserError(
                    "runtime=cluster found no Ray cluster; submit the run with `ray job submit`, "
                    "or set RAY_ADDRESS."
                ) from error
        self._started = True

    def close(self) -> None:
        if self._started:
            import ray

            if self.runtime == "cluster":
                leave_cluster(ray.shutdown)
            else:  # it also ends the processes that we started
                ray.shutdown()

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """The `Mapper` for work outside a node: indexing, and `csj cache`."""
        if self.runtime == "cluster":
            return sharing_after(SECONDS_BEFORE_RAY, self._map_on_cluster, function, items)
        return map(function, items) if self.runtime == "debug" else map_on_cores(function, items)

    def _map_on_cluster[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterator[Result]:
        self.start()
        from csj_ray.runtime.feed.mapper import RayMapper, cluster_cpus

        self.autoscaler.gather([])
        with closing(RayMapper(cluster_cpus(), patience=self.patience)) as mapper:
            for result in mapper(function, items):
                if self.preflight:  # one that lacks the videos would report them as missing
                    self.preflight.check()
                yield result


@contextmanager
def cpu_workers(runtime: str = "auto") -> Iterator[Mapper]:
    session = Session(runtime)
    try:
        yield session.map
    finally:
        session.close()


def _start_local(options: dict[str, Any]) -> None:
    from csj_ray.runtime import ray_private

    if ray_private.listens_beyond_this_machine():
        raise UserError(
            "Ray was imported before csj-ray could keep it to this machine; import it later, or "
            "start it yourself and use runtime=cluster."
        )
    ray_private.init_without_servers(num_cpus=2 * usable_cores(), **options)
