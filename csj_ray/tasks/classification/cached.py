"""The probe on features that are computed once."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.extraction import extract
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.training import frozen_encoder, train
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays
from csj_ray.sampling.plan import Plan, Purpose, generator
from csj_ray.sampling.video_set import VideoSet
from csj_ray.tasks.classification.config import ProbeConfig, probe_factors
from csj_ray.tasks.classification.targets import (
    log_likelihood,
    start_at_priors,
    targets_of,
    validation_score,
)
from csj_ray.tasks.classification.tasks import CachedProbe, mean_probabilities
from csj_ray.training.worker import Worker


def cached_probe(
    job: Job, worker: Worker, videos: VideoSet, settings: ProbeConfig
) -> tuple[Encoder, nn.Module, Metrics]:
    config, factors = job.config, probe_factors(job.config)
    encoder = frozen_encoder(job, worker, videos, caches=True)
    found = worker.from_chief(
        extract(encoder, videos, Views(settings.clips), lambda clips: clips, worker, "encoding")
    )
    assert found is not None
    is_validation = np.zeros(len(found.rows), bool)
    if len(factors) > 1:
        _, validation = videos.table.hold_out(config.validation_share)
        is_validation = np.isin(videos.table.digest_starts[found.rows], validation.digest_starts)
    targets = targets_of(videos.table, len(job.data.classes))[found.rows]
    plan = Plan(config.seed, len(found.rows), settings)

    def samples(steps: range, slots: range, _: Mapper) -> Iterator[Arrays]:
        for step in steps:
            draws = generator(config.seed, Purpose.SAMPLE, step)
            clips = draws.integers(found.values.shape[1], size=settings.batch)
            for some in np.reshape(slots, (-1, settings.micro_batch)):
                rows = [plan.row(step, slot) for slot in some.tolist()]
                yield {
                    "features": found.values[rows, clips[some]],
                    "label": targets[rows],
                    "is_validation": is_validation[rows],
                }

    task = CachedProbe(len(job.data.classes), factors, torch.from_numpy(found.values).flatten(0, 1))
    start_at_priors(task.heads, targets)
    metrics, best = train(job, worker, task, plan, samples), 0
    heads = [head.cpu() for head in task.plain_heads()]
    if is_validation.any():
        features, truth = found.values[is_validation], targets[is_validation]
        each = (_probabilities(head, features, truth.ndim == 2) for head in heads[: len(factors)])
        # The likelihood settles a tie.
        scores = [(*validation_score(its, truth), log_likelihood(its, truth)) for its in each]
        best = worker.from_chief(scores.index(max(scores)))
        name, score, _ = scores[best]
        metrics[name] = score
    return encoder, heads[len(factors) + best], metrics | {"lr": settings.lr * factors[best]}


@torch.no_grad()
def _probabilities(
    head: nn.Module, videos: NDArray[np.float32], is_multilabel: bool
) -> NDArray[np.float32]:
    each = (mean_probabilities(head, clips, is_multilabel) for clips in torch.from_numpy(videos))
    return torch.stack(list(each)).numpy()
