"""What the nodes that run a network share: their first weights, and their way into the loop."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from csj_ray.config.network import JitterConfig
from csj_ray.config.training import Schedule
from csj_ray.datasets.table import Problem, too_many
from csj_ray.errors import UserError
from csj_ray.evaluation.calibration import calibrate
from csj_ray.evaluation.encoder import Encoder
from csj_ray.models.provenance import ENTRY
from csj_ray.models.r2d3d import R2D3D
from csj_ray.models.weights import Weights
from csj_ray.nodes.job import Job, Metrics
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays, Sample
from csj_ray.sampling.footage import Footage
from csj_ray.sampling.labelled import labelled_sample
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import Draw, SampleStream, samples_in_a_task
from csj_ray.training.loop import Training
from csj_ray.training.prefetch import on_device
from csj_ray.training.task import Task
from csj_ray.training.worker import Worker

CALIBRATION = Schedule(max_steps=16, batch=16, micro_batch=16)


def first_encoder(job: Job, worker: Worker) -> Encoder:
    """The job's weights, or random ones. It also seeds whatever layers are made next."""
    torch.manual_seed(job.config.seed)
    backbone = Weights.read(job.weights).backbone() if job.weights else R2D3D(job.config.model)
    return Encoder(backbone.to(worker.device), job.config.clip, worker.precision)


def frozen_encoder(job: Job, worker: Worker, training: Footage) -> Encoder:
    """Weights without BatchNorm statistics get the training videos', to be a fair baseline."""
    encoder = first_encoder(job, worker)
    if Weights.of(encoder.backbone, encoder.clip).lacks_statistics:
        calibrate(encoder, some_clips(job, worker, training))
    return encoder.eval()


def some_clips(job: Job, worker: Worker, footage: Footage) -> Iterator[Tensor]:
    """A few batches of training clips, the same for every worker."""
    make = partial(labelled_sample, job.config.clip, JitterConfig(probability=0))
    stream = sample_stream(job, worker, footage, CALIBRATION, make)
    samples = stream.samples(range(stream.plan.steps), range(CALIBRATION.batch), worker.mapper)
    for step, batch in enumerate(on_device(samples, worker.device)):
        worker.journal.advance("calibrating", step, stream.plan.steps)
        yield batch["clip"]


def sample_stream(
    job: Job, worker: Worker, footage: Footage, schedule: Schedule, make: Callable[[Draw], Sample]
) -> SampleStream:
    plan = Plan(job.config.seed, len(footage), schedule)
    lost, most = set(), job.config.data.max_missing

    def skip(problem: Problem) -> None:
        """Ends a training as soon as it is sure that its result would be refused."""
        worker.skip(problem)
        lost.add(problem.path)
        if len(lost) > most * len(footage):
            raise UserError(too_many(len(lost), len(footage), problem, most))

    return SampleStream(footage, plan, make, samples_in_a_task(job.config.clip), skip)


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
    if isinstance(backbone := getattr(task, "backbone", None), R2D3D):
        options.setdefault("about", Weights.of(backbone, config.clip).description())
    if job.provenance:
        options["about"] = {**options.get("about", {}), ENTRY: job.provenance}
    return Training(
        task,
        plan,
        samples,
        worker,
        job.folder,
        job.curves,
        config.checkpoint,
        config.log_every,
        job.budget,
        **options,
    ).run()
