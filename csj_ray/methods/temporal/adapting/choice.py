"""The `choose` node: compares its parents' encoders on validation videos, and keeps the best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from csj_ray.config.network import ClipConfig
from csj_ray.datasets import VideoTable
from csj_ray.errors import UserError
from csj_ray.evaluation.caching import CachingEncoder
from csj_ray.evaluation.encoder import Views
from csj_ray.evaluation.extraction import Extracted, extract
from csj_ray.methods.temporal.adapting import judging
from csj_ray.methods.temporal.config import AdaptConfig, TemporalConfig
from csj_ray.models import ENCODER_FILE
from csj_ray.models.published.temporal import TemporalModel, motion_weight
from csj_ray.models.weights import Weights
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import choosing_videos, training_videos, video_sets
from csj_ray.nodes.store import read_result
from csj_ray.sampling.clips import Windows
from csj_ray.sampling.few_labels import few_labels
from csj_ray.sampling.video_set import VideoSet
from csj_ray.training.worker import Worker
from csj_ray.video import Video
from csj_ray.video.records import Integers, Mask

FEWEST_LABELLED = 10  # validation videos; fewer cannot tell candidates apart
_SHARE = "backbone.motion_share"


@dataclass(frozen=True)
class Candidate:
    name: str
    weights: Weights
    seconds: float  # that its node took
    hits: judging.Hits
    rows: Integers  # of the validation videos that could be decoded

    def on(self, rows: Integers) -> Candidate:
        kept = np.isin(self.rows, rows)
        return replace(self, hits={k: hits[kept] for k, hits in self.hits.items()}, rows=rows)


class BothWays(Views):
    def windows(self, clip: ClipConfig, video: Video) -> Windows:
        forwards = super().windows(clip, video)
        return np.concatenate([forwards, forwards[:, ::-1]])


def run(job: Job, worker: Worker) -> Metrics:
    tables = choosing_videos(job.data, job.config)
    labelled = _labelled(job, *tables)
    sets = video_sets(job, *(labelled or tables))
    # The baseline goes last: frames encoded for temporal stages serve it too, but not the reverse.
    found = [[*_scored(job, worker, n, sets, bool(labelled))] for n in reversed(job.candidates)]
    candidates = [candidate for theirs in reversed(found) for candidate in theirs]
    if not worker.is_chief:
        return {}
    rows = reduce(np.intersect1d, (each.rows for each in candidates))
    candidates = [each.on(rows) for each in candidates]
    first, groups = candidates[0], sets[1].table.sources[rows]
    gains = [judging.gain(each.hits, first.hits, groups) for each in candidates]
    best = max(range(len(candidates)), key=lambda n: (gains[n].is_beyond_noise, gains[n].mean))
    winner = candidates[best] if gains[best].is_beyond_noise else first
    winner.weights.write(job.folder / ENCODER_FILE)
    return {
        "verdict": _verdict(candidates[best], winner, first, gains[best], bool(labelled)),
        "candidates": [
            {
                "name": each.name,
                "chosen": each is winner,
                "scores": {title: 100 * float(hits.mean()) for title, hits in each.hits.items()},
                "seconds": each.seconds,
            }
            for each in candidates
        ],
        "videos": len(first.rows),
    }


def _labelled(job: Job, training: VideoTable, validation: VideoTable) -> list[VideoTable]:
    """Those of each whose labels may be used, or nothing if they are too few to choose by."""
    config, whole = job.config, training_videos(job.data, job.config)
    if not (whole := whole.labelled()):
        return []
    drawn = few_labels(whole, config).digest_starts
    tables = [each.labelled() for each in (training, validation)]  # a copy may lack its label
    tables = [each.where(np.isin(each.digest_starts, drawn)) for each in tables]
    has_classes = len(np.unique(tables[0].label_matrix(len(job.data.classes)), axis=0)) > 1
    return tables if has_classes and len(tables[1]) >= FEWEST_LABELLED else []


def _scored(
    job: Job, worker: Worker, name: str, sets: list[VideoSet], has_labels: bool
) -> Iterator[Candidate]:
    """For the chief: a parent's encoder, at each share of motion if it has temporal stages.

    The first parent is what the others must beat, so it is taken as it is.
    """
    folder = job.candidates[name]
    weights = Weights.read(folder)
    if weights.clip.of_encoder() != job.config.clip.of_encoder():
        raise UserError(
            f"'{name}' takes other clips than '{job.name}' and the nodes after it, which would "
            "score it wrongly; give all the candidates the same `clip` settings."
        )
    backbone = weights.backbone().to(worker.device)
    scales = {name: (weights, np.ones(backbone.features, np.float32))}
    if isinstance(backbone, TemporalModel) and name != next(iter(job.candidates)):
        shares = AdaptConfig.of(job.config).motion_shares or (float(backbone.motion_share),)
        backbone.motion_share.fill_(0.5)  # whose weight is 1; any other only scales the columns
        is_motion = np.arange(backbone.features) >= backbone.still_features
        scales = {
            f"{name}, {share:.0%} motion": (
                replace(weights, tensors={**weights.tensors, _SHARE: torch.tensor(share)}),
                np.where(is_motion, motion_weight(share), 1).astype(np.float32),
            )
            for share in shares
        }
    encoder = CachingEncoder(backbone, weights.clip, worker.precision, job.cache_dir)
    clips = max(TemporalConfig.of(job.config).clips, 2)
    views = Views(clips) if has_labels else BothWays(clips)

    def halves(features: Tensor) -> Tensor:
        return torch.stack([h.mean(1) for h in features.unflatten(0, (-1, clips)).chunk(2, 1)], 1)

    training, validation = (extract(encoder, v, views, halves, worker, "comparing") for v in sets)
    if training is None or validation is None:
        return
    seconds = (read_result(folder) or {})["seconds"]
    judge = judging.with_labels if has_labels else judging.without_labels
    known, asked = (each.table.label_matrix(len(job.data.classes)) for each in sets)
    for title, (scaled, scale) in scales.items():
        hits = judge(_features(training, known, scale), _features(validation, asked, scale))
        yield Candidate(title, scaled, seconds, hits, validation.rows)


def _features(found: Extracted, labels: Mask, scale: judging.Floats) -> judging.Features:
    forwards, *backwards = np.moveaxis(found.values * scale, 1, 0)
    return judging.Features(forwards, next(iter(backwards), None), labels[found.rows])


def _verdict(
    best: Candidate, winner: Candidate, first: Candidate, gain: judging.Gain, labels: bool
) -> str:
    videos = f"{len(first.rows):,} validation video{'s' * (len(first.rows) > 1)}"
    basis = f"{videos}, {'with' if labels else 'without'} labels"
    if winner is not first:
        return (
            f"Training helped: '{winner.name}' scores {gain.mean:.1f} points above '{first.name}' "
            f"on {basis}, with a standard error of {gain.error:.1f}. It is the run's encoder."
        )
    lead = "no candidate scores above it"
    if best is not first:
        lead = f"the lead of '{best.name}', {gain.mean:.1f} points, is within the noise"
    return f"Training did not help, so '{first.name}' is the run's encoder: on {basis}, {lead}."
