"""Decodes on threads while the network runs, where there is no Ray."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

THREADS = min(os.cpu_count() or 1, 8)  # each one holds a task's frames


def map_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], /
) -> Iterator[Result]:
    """A `Mapper` that is never more than `THREADS` items ahead of its reader."""
    pool = ThreadPoolExecutor(THREADS)
    try:
        yield from map_ahead(pool, THREADS, function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def map_ahead[Item, Result](
    pool: Executor, most: int, function: Callable[[Item], Result], items: Iterable[Item], /
) -> Iterator[Result]:
    ahead: deque[Future[Result]] = deque()
    for item in items:
        ahead.append(pool.submit(function, item))
        if len(ahead) > most:
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()
