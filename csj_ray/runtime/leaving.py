"""Lets the `csj` program leave a cluster by ending, and not through `ray.shutdown`.

On a busy machine that call now and then crashes in Ray 2.61's own threads, and a finished job would
count as failed. The cluster frees all that a driver held once its connection closes.
"""

import atexit
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class _Process:
    is_program: bool = False  # and not a user's own script, which goes on afterwards
    skipped: Callable[[], object] | None = None


_process = _Process()


def leave_cluster(shutdown: Callable[[], object]) -> None:
    if _process.is_program:
        _process.skipped = shutdown
    else:
        shutdown()


def run_as_program(main: Callable[[], int]) -> int:
    """It does not return if `main` has left a cluster."""
    _process.is_program = True
    code = main()
    if _process.skipped:
        atexit.unregister(_process.skipped)  # Ray has registered it too
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(code)  # a usual exit would tear Ray down as well
    return code
