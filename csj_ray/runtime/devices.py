"""A process on each GPU of the machine or cluster, to run functions there."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ray

# By the device's number, a function; and seconds to wait. Gives each result, or its exception.
OnDevices = Callable[[Mapping[int, Callable[[], Any]], float], dict[int, Any]]


class _Device:
    def run(self, function: Callable[[], Any]) -> Any:
        try:
            return function()
        except Exception as error:
            return RuntimeError(f"{type(error).__name__}: {error}")  # not all of them pickle


@contextmanager
def on_devices(gpus: int) -> Iterator[OnDevices]:
    """Without GPUs there is one process, on a machine with CPUs."""
    holding = ray.remote(_Device).options(num_cpus=0 if gpus else 0.01, num_gpus=min(gpus, 1))
    processes: list[Any] = [holding.remote() for _ in range(max(gpus, 1))]

    def run(functions: Mapping[int, Callable[[], Any]], seconds: float) -> dict[int, Any]:
        asked = {number: processes[number].run.remote(each) for number, each in functions.items()}
        deadline, found = time.monotonic() + seconds, {}
        for number, answer in asked.items():
            try:
                found[number] = ray.get(answer, timeout=max(deadline - time.monotonic(), 0))
            except ray.exceptions.GetTimeoutError:
                found[number] = TimeoutError(f"no answer in {seconds:.0f} s")
            except ray.exceptions.RayError as error:
                found[number] = error
        return found

    try:
        yield run
    finally:
        for process in processes:
            ray.kill(process)
