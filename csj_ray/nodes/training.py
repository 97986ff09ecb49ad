"""What the nodes that run a network share: their first weights, and their way into the loop."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from csj_ray.config.training import Schedule
from csj_ray.datasets.table import Problem, too_many
from csj_ray.errors import UserError
from csj_ray.evaluation.caching import CachingEncoder
from csj_ray.evaluation.calibration import calibrate, some_clips
from csj_ray.evaluation.encoder import Encoder
from csj_ray.models.backbone import Backbone, make_backbone
from csj_ray.models.provenance import ENTRY
from csj_ray.models.published.backbones import Published
from csj_ray.models.weights import Weights
from csj_ray.nodes.job import Job, Metrics
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays, Sample
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import Draw, SampleStream, samples_in_a_task
from csj_ray.sampling.video_set import VideoSet
from csj_ray.training.loop import Training
from csj_ray.training.task import Task
from csj_ray.training.worker import Worker


def first_encoder(job: Job, worker: Worker) -> Encoder:
    """The job's weights, or random ones. It also seeds whatever layers are made next."""
    torch.manual_seed(job.config.seed)
    backbone = (
        Weights.read(job.weights).backbone() if job.weights else make_backbone(job.config.model)
    )
    return Encoder(backbone.to(worker.device), job.config.clip, worker.precision)


def frozen_encoder(
    job: Job, worker: Worker, training: VideoSet, caches: bool | None = None
) -> Encoder:
    """Weights without BatchNorm statistics get the training videos', to be a fair baseline.

    Unless told otherwise, it caches the features of published models, which are costly.
    """
    encoder = first_encoder(job, worker)
    if Weights.of(encoder.backbone, encoder.clip).lacks_statistics:
        calibrate(encoder, training_clips(job, worker, encoder, training))
    if isinstance(encoder.backbone, Published) if caches is None else caches:
        encoder = CachingEncoder(encoder.backbone, encoder.clip, worker.precision, job.cache_dir)
    return encoder.eval()


def training_clips(
    job: Job, worker: Worker, encoder: Encoder, videos: VideoSet
) -> Iterator[Tensor]:
    return some_clips(encoder, videos, job.config.seed, worker, _skipping(job, worker, videos))


def sample_stream(
    job: Job,
    worker: Worker,
    videos: VideoSet,
    schedule: Schedule,
    make: Callable[[Draw], Sample],
) -> SampleStream:
    plan, per_task = (
        Plan(job.config.seed, len(videos), schedule),
        samples_in_a_task(job.config.clip),
    )
    return SampleStream(videos, plan, make, per_task, _skipping(job, worker, videos))


def _skipping(job: Job, worker: Worker, videos: VideoSet) -> Callable[[Problem], None]:
    lost, most = set(), job.config.data.max_missing

    def skip(problem: Problem) -> None:
        """Ends a training as soon as it is sure that its result would be refused."""
        worker.skip(problem)
        lost.add(problem.path)
        if len(lost) > most * len(videos):
            raise UserError(too_many(len(lost), len(videos), problem, most))

    return skip


def train(
    job: Job,
    worker: Worker,
    task: Task,
    plan: Plan,
    samples: Callable[[range, range, Mapper], Iterator[Arrays]],
    **options: Any,
) -> Metrics:
    """Runs the one loop with the job's folders and settings. `options` are `Training`'s."""
    config = job.config
    if isinstance(backbone := getattr(task, "backbone", None), Backbone):
        options.setdefault("about", Weights.of(backbone, config.clip).description())
    if job.provenance:
        options["about"] = {**options.get("about", {}), ENTRY: job.provenance}
    return Training(
        task,
        plan,
        samples,
        worker,
        job.folder,
        job.tensorboard,
        config.checkpoint,
        config.log_every,
        job.budget,
        settings=asdict(config),
        **options,
    ).run()
