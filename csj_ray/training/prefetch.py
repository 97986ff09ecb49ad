"""Moves arrays to the device and results back, while the device goes on working."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate, cycle
from queue import Empty, Queue
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Named = Mapping[str, Any]  # its arrays become tensors, and anything else comes along as it is

RING = 4  # pinned buffers: one being filled, two waiting, and one in use
ALIGNMENT = 256  # bytes
MOST_RETURNING = 256  # results on their way back, past which the host waits for the device

# Micro-batches are read in place from the object store, and each is read once.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def on_device(items: Iterable[Named], device: torch.device) -> Iterator[dict[str, Any]]:
    """A CPU reads the arrays where they lie."""
    if device.type != "cpu":
        return prefetched(items, device)
    return (
        {**item, **{k: torch.from_numpy(a) for k, a in _arrays(item).items()}} for item in items
    )


def prefetched(items: Iterable[Named], device: torch.device) -> Iterator[dict[str, Any]]:
    """A thread takes the items, fills a ring of pinned buffers, and copies on a stream of its own.

    On a CPU, for tests and timings, an item is the buffer itself, and lasts until the next.
    """
    stream = torch.cuda.Stream(device) if device.type == "cuda" else None
    ready, unwanted = Queue[Any](RING - 2), threading.Event()

    def fill() -> None:
        with suppress(AttributeError, OSError):  # on Linux, waking it then never halts the trainer
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        try:
            if stream is not None:  # each thread has a current device and stream of its own
                torch.cuda.set_device(stream.device)
                torch.cuda.set_stream(stream)
            ring = cycle([_Buffer(device) for _ in range(RING)])
            for item, buffer in zip(items, ring, strict=False):
                ready.put(({**item, **buffer.send(_arrays(item))}, buffer.sent, buffer.arrived))
                if unwanted.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    threading.Thread(target=fill, name="prefetch", daemon=True).start()
    try:
        while (answer := ready.get()) is not None:
            if isinstance(answer, BaseException):
                raise answer
            item, sent, arrived = answer
            if stream is not None:
                arrived.wait(ours := torch.cuda.current_stream(device))
                sent.record_stream(ours)  # or the copying stream could be given its memory too soon
            yield item
    finally:
        unwanted.set()
        with suppress(Empty):  # makes room for the thread's last word
            while True:
                ready.get_nowait()


def on_host[Tag](results: Iterable[tuple[Tag, Tensor]]) -> Iterator[tuple[Tag, Tensor]]:
    """Each result once it has arrived, so that the device is never left waiting for more work."""
    returning: deque[tuple[Tag, Tensor, Any]] = deque()

    def oldest() -> tuple[Tag, Tensor]:
        tag, copy, arrived = returning.popleft()
        arrived.synchronize()
        return tag, copy

    for tag, tensor in results:
        returning.append((tag, tensor.to("cpu", non_blocking=True), _event(tensor.device)))
        while returning and (returning[0][2].query() or len(returning) > MOST_RETURNING):
            yield oldest()
    while returning:
        yield oldest()


class _Buffer:
    """Holds all of an item's arrays, so that they cross in one copy."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.arrived = device, _event(device)
        self.pinned = self.sent = torch.empty(0, dtype=torch.uint8)

    def send(self, arrays: dict[str, NDArray[Any]]) -> dict[str, Tensor]:
        sizes = (-(-array.nbytes // ALIGNMENT) * ALIGNMENT for array in arrays.values())
        *starts, end = accumulate(sizes, initial=0)
        self.arrived.synchronize()
        if len(self.pinned) < end:
            self.pinned = torch.empty(end, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        memory, kinds = self.pinned.numpy(), []
        for start, array in zip(starts, arrays.values(), strict=True):
            place = np.ndarray(array.shape, array.dtype, memory, start)
            np.copyto(place, array)  # without the GIL
            kinds.append(torch.from_numpy(place).dtype)
        self.sent = self.pinned[:end].to(self.device, non_blocking=True)
        self.arrived = _event(self.device)
        return {
            name: self.sent[start : start + array.nbytes].view(kind).view(array.shape)
            for (name, array), start, kind in zip(arrays.items(), starts, kinds, strict=True)
        }


def _arrays(item: Named) -> dict[str, NDArray[Any]]:
    return {name: value for name, value in item.items() if isinstance(value, np.ndarray)}


def _event(device: torch.device) -> Any:
    """Marks the work that has been asked of the current stream so far."""
    if device.type != "cuda":
        return torch.cpu.Event()
    event = torch.cuda.Event(blocking=True)  # waiting for it does not spin
    event.record(torch.cuda.current_stream(device))
    return event
