"""The `pretrain` node: CSJ on the training videos, without their labels."""

from collections.abc import Callable
from functools import partial

from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.extraction import extract
from csj_ray.evaluation.retrieval import nearest, recall
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.methods.csj.task import CsjTask
from csj_ray.models import ENCODER_FILE
from csj_ray.models.weights import Weights
from csj_ray.nodes.common import first_encoder, sample_stream, train
from csj_ray.nodes.figures import pretraining_figures
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import footage, unlabelled_videos
from csj_ray.sampling.footage import Footage
from csj_ray.training.worker import Worker


def run(job: Job, worker: Worker) -> Metrics:
    config = job.config
    (videos,) = footage(job, *unlabelled_videos(job.data, config))
    encoder = first_encoder(job, worker)
    task = CsjTask(encoder.backbone, config.csj, config.clip)
    stream = sample_stream(
        job, worker, videos, config.train, partial(jigsaw_sample, config.clip, config.csj)
    )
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
    pretraining_figures(job, worker, task, videos)
    return metrics


def _monitor(job: Job, worker: Worker, encoder: Encoder) -> Callable[[], Metrics] | None:
    """Retrieval with one clip a video: validation groups query the rest of the training split."""
    most, (videos,) = job.config.monitor.videos, footage(job, job.data.videos("train"))
    if not most or (videos.table.labels < 0).any():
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


def _recall(encoder: Encoder, queries: Footage, gallery: Footage, worker: Worker) -> Metrics:
    asking, known = (
        extract(encoder, videos, Views(clips=1), lambda features: features[0], worker, None)
        for videos in (queries, gallery)
    )
    if asking is None or known is None:
        return {}
    neighbours = known.labels[nearest(asking.values, known.values, 5)[1]]
    scores = recall(asking.labels, neighbours, queries.table.sources[asking.rows])
    scores["videos"] = len(asking.rows)
    kept = ("recall@1", "recall@5", "recall@1_low", "recall@1_high", "videos", "groups")
    return {f"monitor/{name}": scores[name] for name in kept}
