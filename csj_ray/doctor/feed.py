"""The checks of decoding and of the feed, on a generated video of Kinetics' usual size."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from csj_ray.config.training import Schedule
from csj_ray.datasets import find_videos
from csj_ray.datasets.toy import encode
from csj_ray.doctor.workloads import Workload
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays
from csj_ray.sampling.clips import frame_spec
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import SampleStream, samples_in_a_task
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import Location
from csj_ray.video import FrameCache, read_frames
from csj_ray.video.records import Frames

FRAMES, HEIGHT, WIDTH = 90, 256, 340
MOST_ERROR = 8  # grey levels, on average; the frame before or after is off by far more
WARM_UP_SECONDS, FEED_SECONDS, DECODING_SECONDS = 3.0, 4.0, 1.0


def generated_videos(folder: Location, workload: Workload) -> VideoSet:
    """One video, with its frame cache. It is refused if its frames do not come back right."""
    frames, file = _panning(), folder / "videos" / "panning.mp4"
    file.write_bytes(encode(frames))
    wanted = [FRAMES - 1, 0, FRAMES // 2]
    if (
        error := np.abs(read_frames(file, wanted) - frames[wanted].astype(int)).mean()
    ) > MOST_ERROR:
        raise UserError(f"Decoded frames are off by {error:.0f} grey levels; install PyAV again.")
    table = find_videos(file.parent, folder, map)
    cache = FrameCache(folder, frame_spec(workload.config.clip))
    cache.build(table.videos([0]), say=lambda _: None)
    return VideoSet(table, cache)


def one_micro_batch(video_set: VideoSet, workload: Workload, clips: int) -> Arrays:
    arrays = dict(next(_stream(video_set, workload, clips, map)))
    return arrays | {"label": np.zeros(clips, np.int64)}  # the video has none


def decoding_costs(video_set: VideoSet, workload: Workload) -> dict[str, float]:
    """Milliseconds of CPU for a sample."""
    ways = {"cached_ms": video_set, "uncached_ms": replace(video_set, cache=None)}
    return {
        name: 1000 / _rate(_stream(way, workload, 1, map, 1), DECODING_SECONDS, time.process_time)
        for name, way in ways.items()
    }


def feed_rate(video_set: VideoSet, workload: Workload, mapper: Mapper) -> float:
    """Clips a second into one worker, from the cache."""
    per_task = samples_in_a_task(workload.config.clip)
    micro_batches = _stream(video_set, workload, workload.schedule.micro_batch, mapper, per_task)
    _rate(micro_batches, WARM_UP_SECONDS * (mapper is not map), time.perf_counter)
    return _rate(micro_batches, FEED_SECONDS, time.perf_counter)


def _stream(
    video_set: VideoSet, workload: Workload, clips: int, mapper: Mapper, per_task: int = 1
) -> Iterator[Arrays]:
    plan = Plan(0, len(video_set), Schedule(max_steps=10**9, batch=clips, micro_batch=clips))
    stream = SampleStream(video_set, plan, workload.make, per_task, print)
    return stream.samples(range(plan.steps), range(clips), mapper)


def _rate(micro_batches: Iterator[Arrays], seconds: float, clock: Callable[[], float]) -> float:
    next(micro_batches)
    start, clips = clock(), 0
    while not clips or clock() - start < seconds:
        clips += len(next(micro_batches)["clip"])
    return clips / (clock() - start)


def _panning() -> Frames:
    """Over a texture with coarse and fine detail, which compresses about as real video does."""
    rng, size = np.random.default_rng(0), (WIDTH + 4 * FRAMES, HEIGHT)
    layers = (
        Image.fromarray(rng.integers(0, 256, (size[1] // cell, size[0] // cell, 3), np.uint8))
        for cell in (48, 8)
    )
    coarse, fine = (layer.resize(size, Image.Resampling.BICUBIC) for layer in layers)
    texture = np.asarray(Image.blend(coarse, fine.convert("L").convert("RGB"), 0.6))
    return np.stack([texture[:, 4 * frame :][:, :WIDTH] for frame in range(FRAMES)])
