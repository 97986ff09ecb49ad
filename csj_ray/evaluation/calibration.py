"""Gives a backbone that has never seen data BatchNorm statistics, so that it can be frozen."""

from collections.abc import Callable, Iterator
from functools import partial

from torch import Tensor
from torch.optim.swa_utils import update_bn

from csj_ray.config.network import JitterConfig
from csj_ray.config.training import Schedule
from csj_ray.datasets import Problem
from csj_ray.evaluation.encoder import Encoder
from csj_ray.sampling.labelled import labelled_sample
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import SampleStream, samples_in_a_task
from csj_ray.sampling.video_set import VideoSet
from csj_ray.training.prefetch import on_device
from csj_ray.training.worker import Worker

SCHEDULE = Schedule(max_steps=16, batch=16, micro_batch=16)


def some_clips(
    encoder: Encoder, videos: VideoSet, seed: int, worker: Worker, skip: Callable[[Problem], None]
) -> Iterator[Tensor]:
    """A few (N, T, H, W, 3) uint8 batches of random clips, the same for every worker."""
    make = partial(labelled_sample, encoder.clip, JitterConfig(probability=0))
    plan = Plan(seed, len(videos), SCHEDULE)
    stream = SampleStream(videos, plan, make, samples_in_a_task(encoder.clip), skip)
    samples = stream.samples(range(plan.steps), range(SCHEDULE.batch), worker.mapper)
    for step, batch in enumerate(on_device(samples, worker.device)):
        worker.journal.advance("calibrating", step, plan.steps)
        yield batch["clip"]


def calibrate(encoder: Encoder, batches: Iterator[Tensor]) -> None:
    update_bn(batches, encoder)
    encoder.eval()
