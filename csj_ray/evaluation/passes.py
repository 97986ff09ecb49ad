"""Runs a network over pieces of any length, in passes of one shape."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import torch
from torch import Tensor

Tag = TypeVar("Tag")


def in_passes(
    network: Callable[[Tensor], Tensor], pieces: Iterable[tuple[Tag, Tensor]], size: int
) -> Iterator[tuple[Tag, Tensor]]:
    """The network's rows for each piece's rows, in order. A pass has `size` rows, of any pieces.

    Kernels are chosen by shape. So the last pass is filled up, and a row's result is the same
    whichever rows it meets.
    """
    waiting: deque[tuple[Tag, int]] = deque()
    inputs, outputs = _Rows(), _Rows()

    def finished() -> Iterator[tuple[Tag, Tensor]]:
        while waiting and waiting[0][1] <= outputs.count:
            tag, count = waiting.popleft()
            yield tag, outputs.take(count)

    for tag, rows in pieces:
        waiting.append((tag, len(rows)))
        inputs.add(rows)
        while inputs.count >= size:
            outputs.add(network(inputs.take(size)))
        yield from finished()
    if inputs.count:
        inputs.add(rows.new_zeros(size - inputs.count, *rows.shape[1:]))
        outputs.add(network(inputs.take(size)))
        yield from finished()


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
