"""The CPU time of a training-ready CSJ sample through Ray Data, beside the plain loader's.

Each side is charged for all its processes. Ours leaves jitter and shuffling to the device, and the
step benchmark pays for them.
"""

from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import psutil

from benchmarks import peers
from benchmarks.originals import counted, originals
from benchmarks.ready_made import CLIP
from benchmarks.timing import Row, compare, medians
from csj_ray.config.training import Schedule
from csj_ray.datasets import VideoTable
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.runtime.session import Session
from csj_ray.sampling.clips import frame_spec
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import SampleStream, samples_in_a_task
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import Location
from csj_ray.video import FrameCache

# Samples in a turn, which lasts some seconds.
TURNS = {
    "ucf101": {"cold": 432, "cached": 1728, "baseline": 54},
    "hmdb51": {"cold": 432, "cached": 1728, "baseline": 48},
    "kinetics400": {"cold": 48, "cached": 1728, "baseline": 24},
}
_SEEDS = count()


def _cpu_seconds(root: psutil.Process) -> float:
    """Of a process and all its descendants."""
    total = 0.0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def _cost(work: Callable[[], object], root: psutil.Process, samples: int) -> float:
    """Milliseconds a sample."""
    start = _cpu_seconds(root)
    work()
    return 1000 * (_cpu_seconds(root) - start) / samples


def _load(video_set: VideoSet, samples: int) -> None:
    from csj_ray.runtime.feed.mapper import RayMapper  # not before the session sets Ray up

    plan = Plan(next(_SEEDS), len(video_set), Schedule(max_steps=samples // 8, batch=8))
    make = partial(jigsaw_sample, CLIP, CsjConfig())
    stream = SampleStream(video_set, plan, make, samples_in_a_task(CLIP), print)
    deque(stream.samples(range(plan.steps), range(8), RayMapper(1)), 0)


def _race(table: VideoTable, cache: FrameCache, turn: dict[str, int], peer: peers.Peers) -> Row:
    cache.build(table.videos(range(len(table))), say=lambda _: None)
    ours, theirs = psutil.Process(), psutil.Process(peer.process.pid)
    plain = partial(peer, "plain_loader:load", videos=counted(table), count=turn["baseline"])
    rivals = {
        "cold": (partial(_load, VideoSet(table), turn["cold"]), ours),
        "cached": (partial(_load, VideoSet(table, cache), turn["cached"]), ours),
        "baseline": (plain, theirs),
    }
    return medians({name: partial(_cost, *rivals[name], turn[name]) for name in rivals}, 3, 1)


def measure(data: Path) -> dict[str, Row]:
    """Milliseconds a sample: over all files alike, and for each dataset."""
    tables = {name: originals(data, name) for name in TURNS}
    with TemporaryDirectory() as scratch, peers.started() as peer, closing(Session("local")) as ray:
        ray.start()
        cache = FrameCache(Location.of(scratch), frame_spec(CLIP))
        costs = {name: _race(tables[name], cache, TURNS[name], peer) for name in TURNS}
    files, rows = [len(table) for table in tables.values()], {}
    for way in ("cold", "cached"):
        means = (
            fmean([each[side] for each in costs.values()], files) for side in (way, "baseline")
        )
        rows[f"sample_{way}"] = compare(*means)
        rows |= {
            f"sample_{way}_{name}": compare(c[way], c["baseline"]) for name, c in costs.items()
        }
    return rows
