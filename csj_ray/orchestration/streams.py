"""A `Mapper` on Ray Data.

Each worker has an ordered dataset of its own. Ray Data's own splitting deals out whole blocks, so
that batches would depend on the number of workers.

The items go in short segments, and each runs to its end while the one before is read. Ray Data must
never be made to wait for its reader: its scheduler then spins, holding the trainer's GIL.
"""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray import cloudpickle

from csj_ray.errors import UserError
from csj_ray.parallel import Item, Result

SEGMENT_ITEMS = 16  # at most, or four for each task; Ray Data is slow to start a long dataset
PATIENCE = 20  # seconds without a block, after which we look for the cause
BYTES_AHEAD = 64_000_000  # in a segment, for each task that may run and for two more

Started = tuple[pa.Table, Iterator[pa.Table]]  # a segment's first block, and the others


def cluster_cpus() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


@dataclass(frozen=True)
class RayMapper:
    tasks: int  # that may run at once

    def __call__(
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterator[Result]:
        self._configure()
        rest = iter(items)
        threads = ThreadPoolExecutor(2)  # one reads this segment, and one starts the next

        def start_next(block_bytes: int) -> Future[Started] | None:
            segment = list(islice(rest, self._segment_length(block_bytes)))
            return threads.submit(self._start, function, segment) if segment else None

        try:
            upcoming = start_next(BYTES_AHEAD)
            while upcoming:
                block, others = _wait_for(upcoming)
                upcoming = start_next(block.nbytes)
                while block is not None:
                    result, error = pickle.loads(block["result"][0].as_buffer())
                    if error:
                        raise error
                    yield result
                    block = _wait_for(threads.submit(next, others, None))
        finally:
            threads.shutdown(wait=False)

    def _segment_length(self, block_bytes: int) -> int:
        fitting = (self.tasks + 2) * BYTES_AHEAD // block_bytes
        return min(max(fitting, 2 * self.tasks), max(SEGMENT_ITEMS, 4 * self.tasks))

    def _configure(self) -> None:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.execution_options.preserve_order = True
        limits = ray.data.ExecutionResources.for_limits(cpu=self.tasks)
        context.execution_options.resource_limits = limits
        context.downstream_capacity_backpressure_ratio = None

    def _start(self, function: Callable[[Any], Any], segment: list[Any]) -> Started:
        """Sets a segment going. It runs ahead by itself from its first block on."""
        apply = partial(_apply, function, [cloudpickle.dumps(item) for item in segment])
        numbers = ray.data.range(len(segment), override_num_blocks=len(segment))
        results = numbers.map_batches(apply, batch_size=None, batch_format="pyarrow")
        blocks = iter(results.iter_batches(batch_size=None, batch_format="pyarrow"))
        return next(blocks), blocks


def _wait_for(future: Future[Any]) -> Any:
    """Ray Data would wait for ever, if the machines with CPUs to spare had been lost."""
    while not wait([future], PATIENCE).done:
        groups = [g for g in ray.util.placement_group_table().values() if g["state"] == "CREATED"]
        held = sum(bundle.get("CPU", 0) for group in groups for bundle in group["bundles"].values())
        if cluster_cpus() - held < 1:
            raise ConnectionError(
                "Workers hold every CPU of the cluster, so none is left to decode."
            )
    return future.result()


def _apply(function: Callable[[Any], Any], items: list[bytes], numbers: pa.Table) -> pa.Table:
    (number,) = numbers["id"].to_pylist()
    answer: tuple[Any, Exception | None]
    try:
        answer = function(pickle.loads(items[number])), None
    except (UserError, OSError) as error:  # these reach the user as they are
        answer = None, error
    return pa.table({"result": pa.array([pickle.dumps(answer, 5)], pa.large_binary())})
