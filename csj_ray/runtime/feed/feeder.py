"""The process that runs Ray Data for the training workers of one machine.

It has one dataset, whose read tasks are the decoders. Each takes the most urgent request, yields
its answer as a block, and comes back for another. One that waits holds no CPU, since Ray lends out
the CPU of a task that is blocked in `ray.get`.

Readers bound what they ask for, so Ray Data's own backpressure is off: under it, the scheduler
spins, and each machine's CPUs are divided among all datasets, rounding down.
"""

import asyncio
import itertools
import logging
import os
import pickle
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import ray

from csj_ray.allocator import keep_freed_memory
from csj_ray.nodes.failures import one_line
from csj_ray.runtime.feed.blocks import ticket_of, to_block
from csj_ray.runtime.ray_private import without_backpressure

# Ray Data keeps some statistics of every block until its dataset ends, so a long run has a few.
BLOCKS_IN_A_DATASET = 20_000
MOST_ATTEMPTS = 5  # at one request; past that, it is what kills the decoders

Call = tuple[Any, bytes]  # a reference to a function, and its pickled argument


@dataclass(order=True)
class _Request:
    place: int  # in its reader's stream, so that no worker gets far ahead of the others
    ticket: int
    work: Call = field(compare=False)
    answer: asyncio.Future[list[Any]] = field(compare=False)
    attempts: int = field(default=0, compare=False)


class Feeder:
    """A Ray actor. All its state belongs to the event loop; a thread reads the dataset."""

    def __init__(self) -> None:
        # Otherwise each block waits for a further turn of the scheduler, of up to 0.1 s.
        os.environ["RAY_DATA_METADATA_PREFETCH_ON_THREAD"] = "0"
        self._tickets = itertools.count()
        self._waiting = asyncio.PriorityQueue[_Request]()
        self._taken: dict[int, _Request] = {}
        self._idle: set[asyncio.Task[_Request]] = set()
        self._decoders = self._dataset = self._blocks_left = 0
        self._serving: asyncio.Task[None] | None = None

    async def compute(self, decoders: int, place: int, work: Call) -> list[Any]:
        """The reference to the answer's block, in a list so that Ray does not fetch it."""
        request = _Request(place, next(self._tickets), work, asyncio.Future())
        self._decoders = decoders
        self._waiting.put_nowait(request)
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return await request.answer

    async def take(self, dataset: int) -> tuple[int, Call] | None:
        """A decoder's next ticket and work, or None when it should end."""
        if dataset != self._dataset:
            return None
        self._idle.add(turn := asyncio.create_task(self._waiting.get()))
        await asyncio.wait([turn])
        self._idle.remove(turn)
        if turn.cancelled():
            return None
        request = self._taken[turn.result().ticket] = turn.result()
        self._blocks_left -= 1
        if not self._blocks_left:
            self._end_dataset()
        return request.ticket, request.work

    async def rest(self) -> None:
        """Drops what is no longer wanted, and lets the decoders go."""
        while not self._waiting.empty():
            self._waiting.get_nowait().answer.set_result([])
        self._end_dataset()

    def _end_dataset(self) -> None:
        self._dataset += 1
        for turn in self._idle:
            turn.cancel()

    async def _serve(self) -> None:
        """A decoder that is lost ends its dataset, and the next one takes over what was in hand."""
        loop, myself = asyncio.get_running_loop(), ray.get_runtime_context().current_actor

        def read(dataset: int) -> None:
            for bundle in _decoding(myself, dataset, self._decoders).iter_internal_ref_bundles():
                for reference in bundle.block_refs:
                    if len(block := ray.get(reference)):  # this also brings it to this machine
                        loop.call_soon_threadsafe(self._deliver, ticket_of(block), reference)

        while not self._waiting.empty():
            self._blocks_left = BLOCKS_IN_A_DATASET
            try:
                await asyncio.to_thread(read, self._dataset)
            except Exception as error:
                self._end_dataset()
                await asyncio.sleep(0.1)  # for the decoders that were just being given work
                self._retry(error)

    def _deliver(self, ticket: int, reference: Any) -> None:
        self._taken.pop(ticket).answer.set_result([reference])

    def _retry(self, error: Exception) -> None:
        """With nothing in hand the decoders could not start, and that counts against all."""
        failed, self._taken = list(self._taken.values()), {}
        for request in failed or [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]:
            request.attempts += 1
            if request.attempts < MOST_ATTEMPTS:
                self._waiting.put_nowait(request)
            else:
                cause = one_line(error)
                lost = ConnectionError(f"Decoding failed {MOST_ATTEMPTS} times in a row: {cause}")
                request.answer.set_result([ray.put(to_block(request.ticket, (None, lost)))])


def _decoding(feeder: Any, dataset: int, decoders: int) -> Any:
    import ray.data
    from ray.data.block import BlockMetadata

    class Decoders(ray.data.Datasource):
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, *_: Any, **__: Any) -> list[ray.data.ReadTask]:
            unknown = BlockMetadata(None, None, None, None)
            return [ray.data.ReadTask(partial(_decode, feeder, dataset), unknown)] * decoders

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.target_max_block_size = 1  # no answer waits to be joined with the next
    context.execution_no_progress_timeout_s = -1  # a reader may pause for as long as it likes
    context.memory_usage_poll_interval_s = None
    context.scheduling_strategy = "DEFAULT"  # on the readers' machine first, and then on others
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(cpu=decoders)
    # Ray would run a lost decoder again and drop its first blocks, as if they were the old ones.
    options = {"max_retries": 0, **without_backpressure(context)}
    source = Decoders()  # type: ignore[no-untyped-call]
    return ray.data.read_datasource(source, override_num_blocks=decoders, ray_remote_args=options)


def _decode(feeder: Any, dataset: int) -> Iterator[pa.Table]:
    """Each block holds (result, None), or (None, the exception)."""
    keep_freed_memory()
    fetch: Any = lru_cache(maxsize=32)(ray.get)
    take = feeder.take.options(max_task_retries=0)  # a decoder ends with its feeder
    while taken := ray.get(take.remote(dataset)):
        ticket, (function, item) = taken
        try:
            block = to_block(ticket, (fetch(function)(pickle.loads(item)), None))
        except Exception as error:
            block = to_block(ticket, (None, _portable(error)))
        yield block


def _portable(error: Exception) -> Exception:
    """With its traceback as a note, since pickling drops it."""
    note = "In a decoder:\n" + "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error
