"""The `frozen` node: sizes the run to its budget, and encodes the training frames."""

import time
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import torch

from csj_ray.config.network import ClipConfig
from csj_ray.evaluation.encoder import Encoder
from csj_ray.methods.temporal.adapting.sizing import Sizing, steps_within
from csj_ray.methods.temporal.config import TemporalConfig, budget_seconds
from csj_ray.methods.temporal.preparing import cache_maps, with_stages
from csj_ray.methods.temporal.task import TemporalTask
from csj_ray.models import ENCODER_FILE
from csj_ray.models.published.temporal import TemporalModel
from csj_ray.models.weights import Weights
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import unlabelled_videos, video_sets
from csj_ray.nodes.training import first_encoder
from csj_ray.sampling.clips import even_windows, frame_spec
from csj_ray.sampling.video_set import VideoSet
from csj_ray.sampling.views import ClipGroup
from csj_ray.storage import check_format
from csj_ray.training.step import EagerPass
from csj_ray.training.trial import time_pass
from csj_ray.training.worker import Worker
from csj_ray.video import BrokenVideo, Video, load_frames

SIZES_FILE, FORMAT_VERSION = "sizes.json", 1
VIDEOS_COUNTED, VIDEOS_TIMED = 200, 6
CLIPS_TIMED = {"cpu": 4, "cuda": 128}
SECONDS_TO_READ_A_SAMPLE = 0.002  # from the cache of features


def run(job: Job, worker: Worker) -> Metrics:
    config = job.config
    (videos,) = video_sets(job, *unlabelled_videos(job.data, config))
    image = first_encoder(job, worker).backbone
    model = with_stages(image, TemporalConfig.of(config)).to(worker.device)
    sizes = worker.from_chief(_kept_sizes(job, worker, model, videos) if worker.is_chief else {})
    chosen = {key.removeprefix("clip."): v for key, v in sizes.items() if key.startswith("clip.")}
    clip = replace(config.clip, **chosen)
    clips = sizes.get("temporal.clips", TemporalConfig.of(config).clips)
    worker.journal.note(f"Encoding {clips} clips of each video, at {clip.size} pixels.")
    cache_maps(replace(job, config=replace(config, clip=clip)), worker, model, videos, clips)
    worker.pool_undecodable()
    if worker.is_chief:
        Weights.of(image, clip).write(job.folder / ENCODER_FILE)
    return sizes


def _kept_sizes(job: Job, worker: Worker, model: TemporalModel, videos: VideoSet) -> Metrics:
    """A run that goes on after a stop does not measure again, or its features might be lost."""
    file = job.folder / SIZES_FILE
    if not file.exists():
        sizes = _measured_sizes(job, worker, model, videos)
        file.write_json({"format_version": FORMAT_VERSION, "sizes": sizes})
    stored = file.read_json()
    check_format(stored["format_version"], FORMAT_VERSION, file)
    return dict(stored["sizes"])


def _measured_sizes(job: Job, worker: Worker, model: TemporalModel, videos: VideoSet) -> Metrics:
    config, data, some = job.config, job.data, videos.subset(VIDEOS_COUNTED)
    budget, sample = budget_seconds(config), some.videos(range(len(some)))
    everything = (data.splits["train"], data.splits.get(data.scored_split), data.unlisted)
    clip, clips = Sizing(
        config.clip,
        TemporalConfig.of(config).clips,
        job.undecided,
        sample,
        sum(len(table or ()) for table in everything),
        getattr(model.model.config, "patch_size", 8),
        budget,
        partial(_seconds_a_frame, job, worker, model, sample[:: len(sample) // VIDEOS_TIMED + 1]),
    ).choose()
    sizes = {f"clip.{name}": value for name, value in asdict(clip).items()}
    sizes["train.max_steps"] = steps_within(budget, _seconds_a_step(job, worker, model, clip))
    return {key: clips if key.endswith(".clips") else sizes[key] for key in job.undecided}


def _seconds_a_frame(
    job: Job, worker: Worker, model: TemporalModel, videos: list[Video], clip: ClipConfig
) -> float:
    start = time.perf_counter()
    for video in videos:
        with suppress(BrokenVideo):
            load_frames(video, frame_spec(clip), even_windows(video, clip, 1)[0])
    at_once = 1 if worker.mapper is map else max(job.needs.decoders, job.needs.threads)
    decoding = (time.perf_counter() - start) / (len(videos) * clip.frames * at_once)

    clips = CLIPS_TIMED[worker.device.type]
    windows = np.arange(clips * clip.frames).reshape(clips, -1)
    pixels = np.random.default_rng(0).integers(256, size=(clip.size, clip.size, 3), dtype=np.uint8)
    part = ClipGroup(0, np.tile(pixels, (windows.size, 1, 1, 1)), windows)
    for _ in ("to warm up", "to time"):
        start = time.perf_counter()
        list(Encoder(model, clip, worker.precision).encode_parts([part], crops=1))
    return (decoding + (time.perf_counter() - start) / windows.size) / worker.world


def _seconds_a_step(job: Job, worker: Worker, model: TemporalModel, clip: ClipConfig) -> float:
    schedule, settings = job.config.train, TemporalConfig.of(job.config)
    shape = (schedule.micro_batch, 1 + ("contrast" in settings.tasks))
    batch = {
        "maps": torch.randn(*shape, clip.frames, model.centre.numel()).half(),
        "corners": torch.rand(*shape, 2),
        "is_mirrored": torch.rand(shape) < 0.5,
    }
    task = EagerPass(TemporalTask(deepcopy(model), settings), worker.device, worker.precision)
    seconds = time_pass(task, {name: tensor.to(worker.device) for name, tensor in batch.items()})
    reading = SECONDS_TO_READ_A_SAMPLE * schedule.batch / job.needs.decoders
    return seconds * schedule.batch / schedule.micro_batch + reading
