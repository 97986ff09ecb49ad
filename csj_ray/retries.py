"""The one policy for requests to storage: a hang is cut off, and a failure is tried again."""

import errno
import itertools
import logging
import os
import random
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Protocol

import pyarrow as pa

TIMEOUT_SECONDS = 60.0
SLOWEST_RATE = 200_000  # bytes a second; a large request is given that much longer
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 10.0  # seconds; each is twice the last, less a random part
FEWEST_ATTEMPTS = 3
DISK_PATIENCE, STORE_PATIENCE = 3.0, 300.0  # seconds of failures, after which we give up
QUIET_SECONDS = 10.0  # of failures, after which the user is told

_REFUSALS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EISDIR, errno.ENOTDIR}
# Arrow gives a store's answer only as text.
_REFUSAL = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|NO_SUCH_BUCKET|Bucket .* not "
    r"found|HTTP status (301|40[013])|PERMISSION_DENIED|UNAUTHENTICATED|Not a regular file"
)
_jitter = random.Random()  # the module's own generator may have been seeded alike everywhere
_thread = threading.local()
_Inbox = SimpleQueue[Callable[[], None] | None]
_idle: list[_Inbox] = []  # of threads that wait for a request; starting one costs more than a read
os.register_at_fork(after_in_child=_idle.clear)


class StorageError(OSError):
    """Storage kept failing or did not answer. That says nothing about the file's contents."""


class StorageRefusal(StorageError):
    """Storage answered, and would answer the same again."""


class Stored(Protocol):
    @property
    def is_local(self) -> bool: ...


def with_retries[Result](file: Stored, request: Callable[[], Result], size: int = 0) -> Result:
    """Makes a request for `size` bytes or so of `file`. It must be safe to make twice."""
    if getattr(_thread, "is_requesting", False):
        return request()  # part of a larger request, whose retries would multiply its own
    start, has_warned = time.monotonic(), False
    patience = DISK_PATIENCE if file.is_local else STORE_PATIENCE
    for attempt in itertools.count(1):
        try:
            return _within(TIMEOUT_SECONDS + size / SLOWEST_RATE, request)
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(file)) from None
        except (OSError, pa.ArrowException) as error:
            failure = error
        if getattr(failure, "errno", None) in _REFUSALS or _REFUSAL.search(str(failure)):
            raise StorageRefusal(f"Storage refused a request for {file}: {failure}") from failure
        failing_for = time.monotonic() - start
        if attempt >= FEWEST_ATTEMPTS and failing_for >= patience:
            break
        if QUIET_SECONDS < failing_for < patience and not has_warned:
            has_warned = True
            text = "Storage is failing on %s (%s); trying for up to %.0f seconds."
            logging.getLogger(__name__).warning(text, file, failure, patience)
        longest = min(FIRST_PAUSE * 2 ** min(attempt - 1, 30), LONGEST_PAUSE)
        time.sleep(longest * _jitter.uniform(0.5, 1))
    raise StorageError(f"Storage failed {attempt} times on {file}: {failure}") from failure


def _within[Result](seconds: float, request: Callable[[], Result]) -> Result:
    # A blocked system call cannot be interrupted, only left behind in a thread.
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    outcome: SimpleQueue[tuple[Result] | Exception] = SimpleQueue()
    inbox.put(partial(_answer, request, outcome))
    try:
        answer = outcome.get(timeout=seconds)
    except BaseException as error:
        inbox.put(None)
        if isinstance(error, Empty):
            raise TimeoutError(f"no answer in {seconds:.0f} s") from None
        raise
    _idle.append(inbox)
    if isinstance(answer, Exception):
        raise answer
    return answer[0]


def _serve(inbox: _Inbox) -> None:
    _thread.is_requesting = True
    while job := inbox.get():
        job()
        del job  # or an idle thread would hold on to its last answer


def _answer[Result](
    request: Callable[[], Result], outcome: SimpleQueue[tuple[Result] | Exception]
) -> None:
    try:
        outcome.put((request(),))
    except Exception as error:
        outcome.put(error)
