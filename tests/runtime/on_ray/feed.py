"""Checks of the feed. Each runs as a driver of its own, with the arguments CHECK and FOLDER."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray

from csj_ray.errors import UserError
from csj_ray.runtime.feed.mapper import MOST_AHEAD, RayMapper
from tests.running import wait_for


def reading(folder):
    def make(number):
        (folder / f"made-{number}").touch()
        time.sleep(0.02 * (number % 3))
        return np.full(200_000, number), os.getpid(), ray.get_runtime_context().get_task_id()

    mapper = RayMapper(2)
    results = mapper(make, range(100))
    found = [next(results), next(results)]
    assert not found[0][0].flags.writeable and found[0][0].ctypes.data % 64 == 0  # not a copy

    # While its reader is busy, the feed goes only so far ahead, and then rests.
    wait_for(lambda: len(list(folder.iterdir())) == 1 + MOST_AHEAD)
    (feeder,) = [a for a in ray._private.state.actors().values() if _is_our_feeder(a)]
    assert psutil.Process(feeder["Pid"]).cpu_percent(2) < 30
    assert len(list(folder.iterdir())) == 1 + MOST_AHEAD
    assert not [t for t in threading.enumerate() if "StreamingExecutor" in t.name]

    # A second stream, like the monitor's, has the same two decoders: no new dataset is made.
    others = list(mapper(make, range(200, 210)))
    found += results
    assert [array[-1] for array, *_ in found] == list(range(100))
    assert len({task for *_, task in found + others}) == 2

    mapper.close()
    for pid in {pid for _, pid, _ in found}:
        wait_for(lambda pid=pid: "Decoders" not in Path(f"/proc/{pid}/cmdline").read_text())
    assert list(RayMapper(1)(abs, [-1, -2])) == [1, 2]


def failing(folder):
    def make(number):
        if number == 7 and not (folder / "died").exists():
            (folder / "died").touch()
            os._exit(1)
        return np.full(200_000, number)

    def refuse(number):
        raise UserError(f"Not {number}.")

    mapper, found = RayMapper(2), []
    for array in mapper(make, range(80)):
        found.append(array[0])
        if len(found) == 30:
            (feeder,) = [a for a in ray._private.state.actors().values() if _is_our_feeder(a)]
            os.kill(feeder["Pid"], signal.SIGKILL)
    assert found == list(range(80))
    with pytest.raises(UserError, match="Not 3"):
        list(mapper(refuse, [3]))
    with pytest.raises(ConnectionError, match="Decoding failed"):
        list(RayMapper(1)(os._exit, [1]))


def _is_our_feeder(actor):
    is_ours = actor["JobID"] == ray.get_runtime_context().get_job_id()
    return is_ours and actor["ActorClassName"] == "Feeder"


if __name__ == "__main__":
    ray.init(log_to_driver=False)
    globals()[sys.argv[1]](Path(sys.argv[2]))
