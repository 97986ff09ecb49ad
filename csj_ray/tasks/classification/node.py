"""The `finetune` and `probe` nodes."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from csj_ray.config.schema import Config
from csj_ray.datasets import VideoTable
from csj_ray.datasets.table import BETWEEN_LABELS
from csj_ray.evaluation.average_precision import precision_details, precision_scores
from csj_ray.evaluation.class_scores import FORMAT_VERSION, accuracy_scores, class_details
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.extraction import Extracted, extract
from csj_ray.models import ENCODER_FILE
from csj_ray.models.backbone import Backbone
from csj_ray.models.weights import Weights
from csj_ray.nodes.figures import keep_figure, some_videos
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import classified_videos, video_sets
from csj_ray.nodes.training import (
    first_encoder,
    frozen_encoder,
    sample_stream,
    train,
    training_clips,
)
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.labelled import labelled_sample, multilabel_sample
from csj_ray.sampling.stream import Draw
from csj_ray.sampling.video_set import VideoSet
from csj_ray.tables import rows_of, write_table
from csj_ray.tasks.classification.attention import draw_attention
from csj_ray.tasks.classification.cached import cached_probe
from csj_ray.tasks.classification.config import (
    ClassifyConfig,
    FinetuneConfig,
    ProbeConfig,
    probe_factors,
    probe_settings,
)
from csj_ray.tasks.classification.targets import start_at_priors, targets_of, validation_score
from csj_ray.tasks.classification.tasks import Finetune, Probe, mean_probabilities
from csj_ray.training.task import Task
from csj_ray.training.worker import Worker

VIDEOS_DRAWN, TIMED_CLASSES = 3, 101


def training_of(config: Config, backbone: Backbone) -> tuple[Callable[[Draw], Sample], Task]:
    """What is timed. A probe counts as fine-tuning."""
    settings = FinetuneConfig.of(config)
    task = Finetune(backbone, TIMED_CLASSES, settings.dropout)
    return partial(labelled_sample, config.clip, settings.jitter), task


def finetune(job: Job, worker: Worker) -> Metrics:
    settings = FinetuneConfig.of(job.config)
    training, scored = video_sets(job, *classified_videos(job.data, job.config))
    encoder = first_encoder(job, worker)
    task = Finetune(
        encoder.backbone, len(job.data.classes), settings.dropout, settings.backbone_lr_factor
    )
    start_at_priors([task.head], targets_of(training.table, len(job.data.classes)))
    metrics = _train(job, worker, task, training, settings)
    draw = partial(draw_attention, {"Fine-tuned": encoder}, some_videos(scored, VIDEOS_DRAWN))
    keep_figure(job, worker, "attention", draw)
    return metrics | _test(job, worker, encoder, task.head, scored, Views(None, settings.crops))


def probe(job: Job, worker: Worker) -> Metrics:
    settings = probe_settings(job.config)
    training, scored = video_sets(job, *classified_videos(job.data, job.config))
    fit = cached_probe if settings.cached else _augmented_probe
    encoder, head, metrics = fit(job, worker, training, settings)
    views = Views(settings.clips, settings.crops or 1)
    return metrics | _test(job, worker, encoder, head, scored, views)


def _augmented_probe(
    job: Job, worker: Worker, training: VideoSet, settings: ProbeConfig
) -> tuple[Encoder, nn.Module, Metrics]:
    factors, validation = probe_factors(job.config), None
    if len(factors) > 1:
        training, validation = training.hold_out(job.config.validation_share)
    encoder = frozen_encoder(job, worker, training)
    with torch.no_grad():
        sample = torch.cat(
            [encoder(clips) for clips in training_clips(job, worker, encoder, training)]
        )
    task = Probe(encoder.backbone, len(job.data.classes), factors, sample)
    start_at_priors(task.heads, targets_of(training.table, len(job.data.classes)))
    metrics = _train(job, worker, task, training, settings)

    heads, best = task.plain_heads(), 0
    if validation is not None:
        found = _predict(encoder, heads, validation, Views(settings.clips), worker, "validating")
        if found is not None:
            truth = targets_of(validation.table, len(job.data.classes))[found.rows]
            scores = [validation_score(its, truth) for its in found.values.swapaxes(0, 1)]
            best = scores.index(max(scores))
            metrics.update([scores[best]])
        best = worker.from_chief(best)
    metrics["lr"] = settings.lr * factors[best]
    return encoder, heads[best], metrics


def _train(
    job: Job, worker: Worker, task: Task, videos: VideoSet, settings: ClassifyConfig
) -> Metrics:
    make = partial(labelled_sample, job.config.clip, settings.jitter)
    if videos.table.is_multilabel:
        make = partial(multilabel_sample, len(job.data.classes), job.config.clip, settings.jitter)
    stream = sample_stream(job, worker, videos, settings, make)
    return train(job, worker, task, stream.plan, stream.samples)


def _predict(
    encoder: Encoder,
    heads: Sequence[nn.Module],
    videos: VideoSet,
    views: Views,
    worker: Worker,
    phase: str,
) -> Extracted | None:
    """Each video's (heads, classes) probabilities."""
    heads, is_multilabel = [deepcopy(head).cpu() for head in heads], videos.table.is_multilabel

    def probabilities(features: torch.Tensor) -> torch.Tensor:
        return torch.stack([mean_probabilities(head, features, is_multilabel) for head in heads])

    return extract(encoder, videos, views, probabilities, worker, phase)


def _test(
    job: Job,
    worker: Worker,
    encoder: Encoder,
    head: nn.Module,
    videos: VideoSet,
    views: Views,
) -> Metrics:
    views = views if job.config.clip.flips else replace(views, crops=min(views.crops, 5))
    found = _predict(encoder, [head], videos, views, worker, "testing")
    if found is None:
        return {}
    classes, probabilities = list(job.data.classes), found.values[:, 0]
    about = {"kind": "classifier", "classes": classes, "crops": views.crops}
    about |= {"clips": views.clips} if views.clips else {}
    about |= {"multilabel": True} if videos.table.is_multilabel else {}
    Weights.of(encoder.backbone, encoder.clip, head, **about).write(job.folder / ENCODER_FILE)
    scores = _scored(job, videos.table.take(found.rows), probabilities)
    return {**scores, "labelled_videos": len(classified_videos(job.data, job.config)[0])}


def _scored(job: Job, videos: VideoTable, probabilities: NDArray[np.float32]) -> dict[str, float]:
    """Also writes the predictions, and each class's score."""
    classes = list(job.data.classes)
    truth, names = targets_of(videos, len(classes)), np.array(classes)
    if videos.is_multilabel:
        predicted = np.array([BETWEEN_LABELS.join(names[row >= 0.5]) for row in probabilities])
        details = precision_details(probabilities, truth, classes)
        scores = precision_scores(probabilities, truth, videos.sources)
    else:
        predicted = names[probabilities.argmax(1)]
        details = class_details(probabilities, truth, classes)
        scores = accuracy_scores(probabilities, truth, videos.sources)
    (job.folder / "classes.json").write_json(details)
    predictions = {
        **videos.located(np.arange(len(videos))),
        "label": videos.label_names(classes),
        "predicted": predicted,
        "probabilities": rows_of(probabilities),
    }
    write_table(job.folder / "predictions.parquet", predictions, FORMAT_VERSION, classes=classes)
    return scores
