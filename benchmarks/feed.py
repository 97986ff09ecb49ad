"""What the feed can bring into one trainer, and at what cost to it, beside a DataLoader.

Both have two workers and make the same samples. Both end in the ring of buffers that a GPU is fed
from, which stands for the DataLoader's `pin_memory`.
"""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from torch.utils.data import DataLoader

from benchmarks.originals import originals
from benchmarks.ready_made import CLIP, ready_made
from benchmarks.timing import Row, compare, compare_rates
from csj_ray.config.training import Schedule
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.runtime.session import Session
from csj_ray.sampling.batches import Arrays, Sample
from csj_ray.sampling.clips import frame_spec
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import Draw, SampleStream, samples_in_a_task
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import Location
from csj_ray.training.prefetch import prefetched
from csj_ray.video import FrameCache

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WORKERS, ROUNDS, WARM_UP_SECONDS, SECONDS = 2, 3, 4, 6


@dataclass(frozen=True)
class Race:
    stream: SampleStream
    step_seconds: float = 0.0

    def __len__(self) -> int:
        return self.stream.plan.steps * self.stream.plan.schedule.batch

    def __getitem__(self, index: int) -> Sample:
        step, slot = divmod(index, self.stream.plan.schedule.batch)
        (video,) = self.stream.video_set.videos([self.stream.plan.row(step, slot)])
        return self.stream.make(Draw(video, 0, 0, step, slot, 0.5))

    def ours(self) -> Row:
        from csj_ray.runtime.feed.mapper import RayMapper  # not before the session sets Ray up

        plan = self.stream.plan
        with closing(RayMapper(WORKERS)) as mapper:
            return self._read(self.stream.samples(range(plan.steps), plan.slots(0, 1), mapper))

    def baseline(self) -> Row:
        batch = self.stream.plan.schedule.batch
        loader = DataLoader(self, batch, num_workers=WORKERS, multiprocessing_context="fork")
        return self._read({k: tensor.numpy() for k, tensor in each.items()} for each in loader)

    def _read(self, micro_batches: Iterator[Arrays]) -> Row:
        with closing(prefetched(micro_batches, DEVICE)) as batches:
            next(batches)
            for seconds in (WARM_UP_SECONDS, SECONDS):
                start, cpu, clips, waited = time.perf_counter(), time.process_time(), 0, 0.0
                while (asked := time.perf_counter()) - start < seconds:
                    clips += len(next(batches)["clip"])
                    waited += time.perf_counter() - asked
                    time.sleep(self.step_seconds)
            return {
                "rate": clips / (asked - start),
                "cpu": 1000 * (time.process_time() - cpu) / clips,
                "wait": 100 * waited / (asked - start),
            }


def measure(data: Path) -> dict[str, Row]:
    """Clips a second; ms of CPU a clip in the trainer's process; per cent of the time waited."""
    table, spawning = originals(data, "ucf101"), multiprocessing.get_context("spawn")
    with (
        TemporaryDirectory() as scratch,
        closing(Session("local")) as ray,
        ProcessPoolExecutor(1, spawning) as plain,  # a process with Ray in it must not fork
    ):
        ray.start()
        cache = FrameCache(Location.of(scratch), frame_spec(CLIP))
        cache.build(table.videos(range(len(table))), say=lambda _: None)

        def run(make: object, batch: int, step_seconds: float = 0.0) -> dict[str, list[float]]:
            plan = Plan(0, len(table), Schedule(max_steps=10**6, batch=batch, micro_batch=batch))
            stream = SampleStream(
                VideoSet(table, cache), plan, make, samples_in_a_task(CLIP), print
            )
            race = Race(stream, step_seconds)
            turns = [(race.ours(), plain.submit(race.baseline).result()) for _ in range(ROUNDS)]
            return {k: [median(t[side][k] for t in turns) for side in (0, 1)] for k in turns[0][0]}

        finetuning, pretraining = run(ready_made, 64), run(ready_made, 8)
        idle = run(ready_made, 8, 0.015)
        sleeping = run(partial(jigsaw_sample, CLIP, CsjConfig()), 8, 0.015)
    return {
        "feed_rate": compare_rates(*finetuning["rate"]),
        "feed_rate_batch_8": compare_rates(*pretraining["rate"]),
        "feed_trainer_cpu": compare(*finetuning["cpu"]),
        "feed_trainer_cpu_batch_8": compare(*pretraining["cpu"]),
        "feed_wait": compare(*sleeping["wait"]),
        "feed_wait_ready_made": compare(*idle["wait"]),
    }
