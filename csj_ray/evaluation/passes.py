"""Runs a network over pieces of any length, in passes of one shape."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from csj_ray.evaluation.threads import map_ahead
from csj_ray.parallel import Mapper
from csj_ray.training.prefetch import to_device
from csj_ray.video.records import Integers, Mask

MOST_LANES = 8  # passes at once, each with its own activations


def in_passes[Tag](
    network: Callable[[Tensor], Tensor],
    pieces: Iterable[tuple[Tag, Tensor]],
    size: int,
    mapper: Mapper = map,
) -> Iterator[tuple[Tag, Tensor]]:
    """The network's rows for each piece's rows, in order. A pass has `size` rows, of any pieces.

    Kernels are chosen by shape. So the last pass is filled up, and a row's result is the same
    whichever rows it meets.
    """
    waiting: deque[tuple[Tag, int]] = deque()
    inputs, outputs = _Rows(), _Rows()

    def passes() -> Iterator[Tensor]:
        for tag, rows in pieces:
            waiting.append((tag, len(rows)))
            inputs.add(rows)
            while inputs.count >= size:
                yield inputs.take(size)
        if inputs.count:
            inputs.add(rows.new_zeros(size - inputs.count, *rows.shape[1:]))
            yield inputs.take(size)

    for results in mapper(network, passes()):
        outputs.add(results)
        while waiting and waiting[0][1] <= outputs.count:
            tag, count = waiting.popleft()
            yield tag, outputs.take(count)


@contextmanager
def side_by_side() -> Iterator[Mapper]:
    """Shares torch's threads out among passes that run at once.

    The threads of one pass wait for each other after every layer, and so for any decoder that
    has taken a core from one of them.
    """
    threads = torch.get_num_threads()
    lanes = max(each for each in range(1, MOST_LANES + 1) if threads % each == 0)
    pool = ThreadPoolExecutor(lanes)
    torch.set_num_threads(threads // lanes)  # new threads take it up
    try:
        yield partial(map_ahead, pool, lanes) if lanes > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


class _Rows:
    """A queue of the rows of tensors."""

    def __init__(self) -> None:
        self.tensors, self.count = deque[Tensor](), 0

    def add(self, rows: Tensor) -> None:
        self.tensors.append(rows)
        self.count += len(rows)

    def take(self, count: int) -> Tensor:
        self.count -= count
        taken = []
        while count:
            first = self.tensors.popleft()
            taken.append(first[:count])
            if len(first) > count:
                self.tensors.appendleft(first[count:])
            count -= len(taken[-1])
        return torch.cat(taken) if taken[1:] else taken[0].contiguous()


def regrouped(
    pieces: Iterable[tuple[Integers, Tensor]], groups: Integers, most: int
) -> Iterator[tuple[Integers, Tensor, Mask]]:
    """Picks groups out of a stream of numbered rows, and holds only those that are still needed.

    The numbers ascend, and those of the (N, K) `groups` never descend along either axis. For up
    to `most` groups at a time it gives their numbers, their (n, K, ...) rows, and which of those
    rows the stream had. Another row stands in for one that it lacked.
    """
    numbers, held, done = np.empty(0, np.int64), torch.empty(0), 0

    def up_to(ready: int) -> Iterator[tuple[Integers, Tensor, Mask]]:
        for first in range(done, ready, most):
            chosen = np.arange(first, min(first + most, ready))
            places = np.searchsorted(numbers[:-1], groups[chosen])
            yield chosen, held[to_device(places, held.device)], numbers[places] == groups[chosen]

    for new, rows in pieces:
        held = torch.cat([held, rows]) if len(numbers) else rows
        numbers = np.concatenate([numbers, new])
        yield from up_to(ready := int(np.searchsorted(groups[:, -1], numbers[-1], "right")))
        done = ready
        spent = int(np.searchsorted(numbers, groups[min(done, len(groups) - 1), 0]))
        numbers, held = numbers[spent:], held[spent:]
    if len(numbers):
        yield from up_to(int(np.searchsorted(groups[:, 0], numbers[-1], "right")))
