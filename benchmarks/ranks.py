"""The input side of many ranks on one Ray, with tiny clips and a stand-in for training.

It starts a Ray of its own, or attaches to RAY_ADDRESS, whose machines must share the user's cache.
"""

import argparse
import os
import time
import uuid
from collections import Counter
from contextlib import closing, suppress
from itertools import count, takewhile
from typing import Any

import numpy as np
import psutil

from csj_ray.config.data import DataConfig
from csj_ray.config.network import ClipConfig
from csj_ray.config.training import Schedule
from csj_ray.datasets import open_dataset
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.nodes.resources import MOST_DECODERS, usable_cores
from csj_ray.runtime.session import Session
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.clips import frame_spec
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import Draw, SampleStream
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import user_cache
from csj_ray.video import FrameCache

CLIP = ClipConfig(frames=4, stride=1, size=16, short_side=16)
EACH = 8  # clips of a rank in a step, as in the paper's run
SETTLED = 1000  # steps, after which memory should stay level
NAP = 2.0  # seconds that a task takes when decoders are counted


def placed_sample(draw: Draw) -> Sample:
    return {**jigsaw_sample(CLIP, CsjConfig(), draw), "place": np.array([draw.step, draw.slot])}


class Rank:
    def start(self, stream: SampleStream, rank: int, world: int, mapper: Any) -> None:
        self.mapper, plan = mapper, stream.plan
        self.samples = stream.samples(range(plan.steps), plan.slots(rank, world), mapper)

    def step(self) -> list[list[int]]:
        return next(self.samples)["place"].tolist()

    def decoders(self) -> float:
        """How many work for this rank, on average, while all ranks want more."""
        naps = self.mapper(lambda _: (time.sleep(NAP), time.time())[1], count())
        start = time.time() + 5 * NAP
        ends = takewhile(lambda end: end < start + 10 * NAP, naps)
        return sum(end > start for end in ends) / 10

    def machine(self) -> str:
        import ray

        return ray.get_runtime_context().get_node_id()


def ray_memory() -> dict[tuple[int, str], int]:
    """The resident bytes of each of Ray's processes on this machine."""
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            if command.startswith(("ray::", "ray-dashboard")) or "/ray/" in command:
                found[process.pid, command[:200]] = process.memory_info().rss
    return found


def measure(
    video_set: VideoSet, world: int, steps: int, per_task: int, local: bool
) -> dict[str, float]:
    import ray

    from csj_ray.runtime.feed.mapper import RayMapper, cluster_cpus

    plan = Plan(0, len(video_set), Schedule(max_steps=steps, batch=EACH * world))
    stream = SampleStream(video_set, plan, placed_sample, per_task, lambda problem: None)
    group = uuid.uuid4().hex
    # Locally the ranks only pretend, so they hold no CPUs, and share as many decoders as cores.
    actor = ray.remote(num_cpus=0 if local else 1, scheduling_strategy="SPREAD")(Rank)
    ranks = [actor.remote() for _ in range(world)]
    machines = ray.get([rank.machine.remote() for rank in ranks])
    planned = 1 if local else min(max(cluster_cpus() // world - 1, 1), MOST_DECODERS)
    pooled = {m: min(n, usable_cores()) if local else n for m, n in Counter(machines).items()}
    mappers = [RayMapper(planned, pooled[machine], group) for machine in machines]
    ray.get([rank.start.remote(stream, n, world, mappers[n]) for n, rank in enumerate(ranks)])

    start, first, settled = time.perf_counter(), 0.0, {}
    for step in range(steps):  # in lockstep, as under DDP
        places = [each for part in ray.get([r.step.remote() for r in ranks]) for each in part]
        assert places == [[step, slot] for slot in range(EACH * world)], "ranks overlap or skip"
        first = first or time.perf_counter() - start
        settled = ray_memory() if step == SETTLED else settled
    each_step = (time.perf_counter() - start - first) / (steps - 1)
    figures = {"first batch, s": first, "each later step, ms": 1000 * each_step}
    if settled:
        now = ray_memory()
        grown = max(now[process] - settled[process] for process in now.keys() & settled.keys())
        figures["most growth of a process, MB"] = grown / 1e6
    if not local:
        shares = ray.get([rank.decoders.remote() for rank in ranks])
        figures |= {"decoders planned": planned, "fewest": min(shares), "most": max(shares)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ranks", description=__doc__)
    parser.add_argument("worlds", metavar="RANKS", nargs="*", type=int, default=[2, 8, 32])
    parser.add_argument("--steps", type=int, default=80)
    parser.add_argument("--per-task", type=int, default=64, help="clips in a block")
    args, local = parser.parse_args(), "RAY_ADDRESS" not in os.environ
    with closing(Session("local" if local else "cluster")) as session:
        table = open_dataset(DataConfig(dataset="toy"), user_cache()).videos("train")
        cache = FrameCache(user_cache(), frame_spec(CLIP))
        cache.build(table.videos(range(len(table))))
        session.start()
        for world in args.worlds:
            figures = measure(VideoSet(table, cache), world, args.steps, args.per_task, local)
            shown = "; ".join(f"{name} {value:.1f}" for name, value in figures.items())
            print(f"{world} ranks: {shown}", flush=True)


if __name__ == "__main__":
    main()
