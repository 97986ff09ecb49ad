"""The `ssfa` and `transfer` nodes, and `pixels`, their baseline. Only the chief scores."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from csj_ray.errors import UserError
from csj_ray.evaluation.class_scores import class_details, ranks_of_truth
from csj_ray.evaluation.intervals import shares
from csj_ray.methods.ssfa.completion import complete, draw_pool
from csj_ray.methods.ssfa.config import SsfaConfig
from csj_ray.methods.ssfa.figure import draw_completions
from csj_ray.methods.ssfa.images.stills import Stills
from csj_ray.methods.ssfa.inputs import Inputs
from csj_ray.methods.ssfa.neighbours import class_closeness, voted_classes
from csj_ray.methods.ssfa.stream import SsfaStream
from csj_ray.methods.ssfa.task import SsfaTask
from csj_ray.models import ENCODER_FILE
from csj_ray.models.image_networks import image_network, normalised
from csj_ray.models.tensor_file import write_tensors
from csj_ray.models.weights import Weights
from csj_ray.nodes.figures import keep_figure
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.training import train
from csj_ray.training.prefetch import to_device
from csj_ray.training.step import autocast
from csj_ray.training.worker import Worker
from csj_ray.video.records import Frames

IMAGES_AT_ONCE = 128


def run(job: Job, worker: Worker) -> Metrics:
    settings, inputs = SsfaConfig.of(job.config), Inputs.of(job)
    stills = inputs.stills() if inputs.images.classes or settings.loss.supervised else None
    task = _first_task(job, inputs).to(worker.device)
    videos = list(inputs.unlabelled(worker.journal)) if settings.loss.uses_video else []
    # An epoch counts all the training sequences, so that every method and share trains as long.
    schedule = replace(settings, max_steps=settings.steps(len(inputs.splits(inputs.videos)[0])))
    labelled = stills[0] if stills and settings.loss.supervised else None
    stream = SsfaStream(job.config.seed, schedule, videos, labelled)

    def monitor() -> Metrics:
        if not stills or not worker.is_chief:
            return {}
        return {"monitor/knn": _knn(task, *stills, worker)["knn"]}

    watching = {}
    if settings.monitor_every:
        every = settings.monitor_every
        watching = {"monitor": monitor, "monitor_every": every, "untrained": monitor()}
    about: Metrics = {"network": settings.network, "shape": inputs.images.shape}
    about |= {"classes": inputs.images.classes, "is_cropped": inputs.videos.is_cropped}
    metrics = train(job, worker, task, stream.plan, stream.samples, about=about, **watching)
    if not worker.is_chief:
        return {}

    write_tensors(job.folder / ENCODER_FILE, task.state_dict(), about)
    metrics["hours"] = sum(sequence.frames for sequence in videos) / inputs.videos.fps / 3600
    metrics["left_out"] = inputs.left_out
    if stills:
        metrics |= _knn(task, *stills, worker) | {"scored_images": len(stills[1].labels)}
    if stills and task.head:
        logits = task.head(_features(task.network, stills[1].pixels, worker)).detach()
        metrics |= _accuracy(job, inputs, logits, stills[1])
    return metrics | _completion(job, worker, task.network, inputs)


def pixels(job: Job, worker: Worker) -> Metrics:
    """The nearest labelled image, after the same normalisation as a network's."""
    inputs = Inputs.of(job)
    known, scored = inputs.stills()
    gallery, queries = (normalised(torch.tensor(s.pixels)).flatten(1) for s in (known, scored))
    labels, classes = torch.tensor(known.labels), len(inputs.images.classes)
    scores = _accuracy(job, inputs, class_closeness(queries, gallery, labels, classes), scored)
    return scores | {"left_out": inputs.left_out}


def _first_task(job: Job, inputs: Inputs) -> SsfaTask:
    settings, (size, _, channels) = SsfaConfig.of(job.config), inputs.images.shape
    torch.manual_seed(job.config.seed)
    network = image_network(settings.network, channels, size)
    if job.weights:  # without their classifier
        Weights.read(job.weights).load_into(network, "backbone.network.")
    rate = settings.pretrained_rate if job.kind == "transfer" else 1.0
    return SsfaTask(network, len(inputs.images.classes), settings, rate)


def _features(network: nn.Module, images: Frames, worker: Worker) -> Tensor:
    network.eval()
    with torch.no_grad(), autocast(worker.device, worker.precision):
        parts = to_device(images, worker.device).split(IMAGES_AT_ONCE)
        features = torch.cat([network(normalised(part)) for part in parts]).float()
    if not features.isfinite().all():
        raise UserError("The features are no longer finite, so lower the learning rate.")
    return features


def _knn(task: SsfaTask, known: Stills, scored: Stills, worker: Worker) -> Metrics:
    gallery, queries = (_features(task.network, s.pixels, worker) for s in (known, scored))
    labels = torch.tensor(known.labels, device=worker.device)
    voted = voted_classes(queries, gallery, labels, task.config.neighbours)
    return shares({"knn": voted.cpu().numpy() == scored.labels}, scored.groups)


def _accuracy(job: Job, inputs: Inputs, scores: Tensor, scored: Stills) -> Metrics:
    found, labels = scores.cpu().numpy(), scored.labels
    (job.folder / "classes.json").write_json(class_details(found, labels, inputs.images.classes))
    ranks = ranks_of_truth(found, labels)
    tops = shares({f"top{k}": ranks < k for k in (1, 5, 10)}, scored.groups)
    return tops | {"scored_images": len(labels)}


def _completion(job: Job, worker: Worker, network: nn.Module, inputs: Inputs) -> Metrics:
    settings, (_, videos) = SsfaConfig.of(job.config), inputs.splits(inputs.videos)
    lengths = videos.column("frames")
    if not settings.completion.queries or lengths.max(initial=0) < 3:
        return {}
    frames, queries = draw_pool(lengths, settings.mining.widest_spacing, settings.completion)
    pool = np.concatenate([r.read(f) for r, f in zip(videos, frames, strict=True) if len(f)])
    found = complete(_features(network, pool, worker), queries)
    draw = partial(draw_completions, pool, queries, found.nearest.numpy(), found.ranks.tolist())
    keep_figure(job, worker, "completions", draw)
    return {"completion": found.score, "queries": len(queries), "candidates": len(pool)}
