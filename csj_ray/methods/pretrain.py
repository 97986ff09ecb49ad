"""The `pretrain` node: any method on the training videos, without their labels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.extraction import extract
from csj_ray.evaluation.retrieval import nearest, recall_of_videos
from csj_ray.methods.base import find_method, resolved
from csj_ray.models import ENCODER_FILE
from csj_ray.models.backbone import Backbone
from csj_ray.models.weights import Weights
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import unlabelled_videos, video_sets
from csj_ray.nodes.training import first_encoder, sample_stream, train
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.stream import Draw
from csj_ray.sampling.video_set import VideoSet
from csj_ray.training.task import Task
from csj_ray.training.worker import Worker


def run(job: Job, worker: Worker) -> Metrics:
    config = job.config
    (videos,) = video_sets(job, *unlabelled_videos(job.data, config))
    method, encoder = find_method(config.method), first_encoder(job, worker)
    settings = method.settings_in(config)
    if method.backbone:
        backbone = resolved(method.backbone)(encoder.backbone, settings).to(worker.device)
        encoder = Encoder(backbone, config.clip, worker.precision)
    if method.prepare:
        settings = resolved(method.prepare)(job, worker, encoder, videos, settings)
        torch.manual_seed(config.seed)  # the task starts alike, whatever was cached
    make, task = training_of(config, encoder.backbone, settings)
    stream = sample_stream(job, worker, videos, config.train, make)
    monitor = _monitor(job, worker, encoder)
    metrics = train(
        job,
        worker,
        task,
        stream.plan,
        stream.samples,
        monitor=monitor,
        monitor_every=config.monitor.every_steps,
    )
    if worker.is_chief:
        Weights.of(encoder.backbone, config.clip).write(job.folder / ENCODER_FILE)
    if method.figures:
        resolved(method.figures)(job, worker, task, videos)
    return metrics


def training_of(
    config: Config, backbone: Backbone, settings: Any = None
) -> tuple[Callable[[Draw], Sample], Task]:
    method = find_method(config.method)
    settings = method.settings_in(config) if settings is None else settings
    task = resolved(method.task)(backbone, settings, config.clip)
    if getattr(task, "backbone", None) is not backbone:
        raise UserError(
            f"The task of {config.method} must be a BackboneTask of the given backbone."
        )
    return partial(resolved(method.sample), config.clip, settings), task


def _monitor(job: Job, worker: Worker, encoder: Encoder) -> Callable[[], Metrics] | None:
    """Retrieval with one clip a video: validation groups query the rest of the training split."""
    most = job.config.monitor.videos
    (videos,) = video_sets(job, job.data.videos("train").labelled())
    if not most or not videos:
        return None
    try:
        gallery, queries = videos.hold_out(job.config.validation_share)
    except UserError:  # too few videos to hold any out
        return None
    return partial(
        _recall,
        encoder,
        queries.subset(max(most // 4, 1)),
        gallery.subset(most - most // 4),
        worker,
    )


def _recall(encoder: Encoder, queries: VideoSet, gallery: VideoSet, worker: Worker) -> Metrics:
    asking, known = (
        extract(encoder, videos, Views(clips=1), lambda features: features[0], worker, None)
        for videos in (queries, gallery)
    )
    if asking is None or known is None:
        return {}
    found = known.rows[nearest(asking.values, known.values, 5)[1]]
    scores = recall_of_videos(queries.table, asking.rows, gallery.table, found)
    scores["videos"] = len(asking.rows)
    kept = ("recall@1", "recall@5", "recall@1_low", "recall@1_high", "videos", "groups")
    return {f"monitor/{name}": scores[name] for name in kept}
