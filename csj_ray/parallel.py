"""How code that knows nothing of Ray has work done on CPU workers."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Protocol


class Mapper(Protocol):
    """A lazy, ordered `map`: the built-in one in debug mode, and Ray Data in other runs.

    The function is pickled once, and each item by itself. An item costs Ray Data some 5 ms, so
    make it a good deal more work than that. Large arrays in a result may be read-only. An
    exception in the function reaches the caller as itself.
    """

    def __call__[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterator[Result]: ...


def sharing_after[Item, Result](
    seconds: float, workers: Mapper, function: Callable[[Item], Result], items: Iterable[Item], /
) -> Iterator[Result]:
    """Works in this process at first, so that a short job never waits for `workers` to start."""
    rest, deadline = iter(items), time.monotonic() + seconds
    for item in rest:
        if time.monotonic() > deadline:
            yield from workers(function, chain([item], rest))
            return
        yield function(item)


def _on_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], /
) -> Iterator[Result]:
    # Unlike multiprocessing, joblib does not run the user's script again in each process.
    from joblib import Parallel, delayed

    pool = Parallel(
        n_jobs=-1,
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
        idle_worker_timeout=10,
        initializer=signal.signal,  # Ctrl-C is for this process, which then ends the others
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    yield from pool(map(delayed(function), items))


# For indexing and caching on one machine, where Ray would take ten seconds to start, and threads
# would wait for the GIL. It runs any distance ahead of its reader, so results must be small.
map_on_cores: Mapper = partial(sharing_after, 0.2, _on_processes)
