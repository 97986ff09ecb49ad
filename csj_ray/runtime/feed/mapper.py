"""A `Mapper` on Ray Data, as a training worker sees it: requests to a feeder, answered in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

import pyarrow as pa
import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from csj_ray.runtime.feed.blocks import from_block
from csj_ray.runtime.feed.feeder import Feeder

LOOK_AFTER = 20  # seconds without an answer, after which we look for the cause
# Ray Data may sit on a block for 0.1 s, in which a GPU gets through some 300 MB of clips.
BYTES_AHEAD, MOST_AHEAD = 400_000_000, 24


def cluster_cpus() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


@dataclass(frozen=True)
class RayMapper:
    decoders: int  # of this worker
    neighbours: int = 1  # workers on this machine, which pool their decoders
    group: str | None = None  # by which they find one another
    patience: float = 0  # seconds for which to wait for a machine with a free CPU

    def __call__[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterator[Result]:
        ask = partial(self._feeder().compute.remote, self.decoders * self.neighbours)
        shipped, numbered = ray.put(function), enumerate(items)
        requests: deque[tuple[Any, Callable[[], Any]]] = deque()
        ahead = least = 2 * self.decoders
        room = min(BYTES_AHEAD, _object_store_bytes() // (2 * self.neighbours))
        while True:
            for place, item in islice(numbered, max(ahead - len(requests), 0)):
                request = partial(ask, place, (shipped, cloudpickle.dumps(item)))
                requests.append((request(), request))
            if not requests:
                return
            block = _block(*requests.popleft(), self.patience)
            ahead = max(min(room // block.get_total_buffer_size(), MOST_AHEAD), least)
            result, error = from_block(block)
            if error:
                raise error
            yield result

    def close(self) -> None:
        """Lets the decoders go. The feeder stays for this process's next mapper."""
        if feeder := _feeders().get(self.group):
            feeder.rest.remote()

    def _feeder(self) -> Any:
        feeders, machine = _feeders(), ray.get_runtime_context().get_node_id()
        if self.group not in feeders:
            shared = {"name": f"{self.group}-{machine}", "get_if_exists": True}
            feeders[self.group] = (
                ray.remote(Feeder)
                .options(
                    num_cpus=0,
                    max_concurrency=100_000,
                    max_restarts=-1,
                    max_task_retries=3,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(machine, soft=False),
                    **(shared if self.group else {}),
                )
                .remote()
            )
        return feeders[self.group]


def _object_store_bytes() -> int:
    """Of this machine. What does not fit there is spilled to its disk."""
    here = ray.get_runtime_context().get_node_id()
    (machine,) = (node for node in ray.nodes() if node["NodeID"] == here)
    return int(machine["Resources"]["object_store_memory"])


def _feeders() -> dict[str | None, Any]:
    """A feeder lives as long as the process that made it keeps its handle."""
    return _feeders_of(ray.get_runtime_context().get_node_id())


@cache
def _feeders_of(machine: str) -> dict[str | None, Any]:
    return {}


def _block(answer: Any, ask_again: Callable[[], Any], patience: float) -> pa.Table:
    try:
        return ray.get(_wait_for(answer, patience)[0])
    except ray.exceptions.ObjectLostError:  # with its decoder's machine, or with the feeder
        return ray.get(_wait_for(ask_again(), patience)[0])


def _wait_for(answer: Any, patience: float) -> Any:
    """Ray Data would wait for ever, if the machines with CPUs to spare had been lost."""
    starved = 0
    while True:
        try:
            return ray.get(answer, timeout=LOOK_AFTER)
        except ray.exceptions.GetTimeoutError:
            groups = ray.util.placement_group_table().values()
            bundles = [b for g in groups if g["state"] == "CREATED" for b in g["bundles"].values()]
            has_room = cluster_cpus() - sum(bundle.get("CPU", 0) for bundle in bundles) >= 1
            starved = 0 if has_room else starved + LOOK_AFTER
            if starved > patience:  # meanwhile the waiting decoders ask the autoscaler for CPUs
                raise ConnectionError(
                    f"For {starved} s, the cluster has had no free CPU to decode on."
                ) from None
