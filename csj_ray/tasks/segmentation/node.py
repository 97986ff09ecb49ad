"""The `segmentation` node."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial

import torch

from csj_ray.datasets.names import numbered
from csj_ray.evaluation.encoder import Encoder
from csj_ray.models import ENCODER_FILE
from csj_ray.models.tensor_file import write_tensors
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import video_sets
from csj_ray.nodes.training import frozen_encoder, train
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import SampleStream
from csj_ray.tasks.segmentation.config import FEATURE_FILES, SegmentationConfig
from csj_ray.tasks.segmentation.data.frame_labels import Runs, write_ground_truth, write_prediction
from csj_ray.tasks.segmentation.data.layouts import write_bundle, write_mapping
from csj_ray.tasks.segmentation.data.recordings import LongVideos
from csj_ray.tasks.segmentation.figure import draw_timelines
from csj_ray.tasks.segmentation.mstcn import MSTCN
from csj_ray.tasks.segmentation.scores import segment_scores
from csj_ray.tasks.segmentation.segmenter import label_frames, segmenter_weights
from csj_ray.tasks.segmentation.sequences import (
    FeatureSequence,
    extracted_sequences,
    given_sequences,
)
from csj_ray.tasks.segmentation.sliding_clips import SlidingClips, stretch_sample
from csj_ray.tasks.segmentation.splits import long_videos
from csj_ray.tasks.segmentation.tasks import SegmentFeatures, SegmentFrames
from csj_ray.training.worker import Worker

STRETCHES_IN_A_TASK = 8
VIDEOS_DRAWN = 4


def run(job: Job, worker: Worker) -> Metrics:
    if job.data.layout == FEATURE_FILES:
        return _from_feature_files(job, worker)
    settings, (training, scored) = (
        SegmentationConfig.of(job.config),
        long_videos(job.data, job.config),
    )
    caches = False if settings.backbone == "finetuned" else None
    encoder = frozen_encoder(job, worker, video_sets(job, training)[0], caches)
    head = _first_head(job, encoder.backbone.features)
    if settings.backbone == "finetuned":
        _tune(job, worker, encoder, head, training)
    tracks = [extracted_sequences(job, worker, encoder, videos) for videos in (training, scored)]
    metrics = _train(job, worker, head, tracks[0]) | _test(job, worker, head, tracks[1])
    if worker.is_chief:
        weights = segmenter_weights(encoder, head, job.data.classes, settings.fps)
        weights.write(job.folder / ENCODER_FILE)
    return metrics


def _from_feature_files(job: Job, worker: Worker) -> Metrics:
    settings, (training, scored) = (
        SegmentationConfig.of(job.config),
        long_videos(job.data, job.config),
    )
    head = _first_head(job, training.rows["channels"][0].as_py())
    tracks = [given_sequences(videos, settings.feature_stride) for videos in (training, scored)]
    metrics = _train(job, worker, head, tracks[0]) | _test(job, worker, head, tracks[1])
    if worker.is_chief:
        about = {"classes": list(job.data.classes), "tcn": asdict(head.config)}
        write_tensors(job.folder / "mstcn.safetensors", head.state_dict(), about)
    return metrics


def _first_head(job: Job, features: int) -> MSTCN:
    torch.manual_seed(job.config.seed)
    return MSTCN(features, len(job.data.classes), SegmentationConfig.of(job.config).tcn)


def _tune(job: Job, worker: Worker, encoder: Encoder, head: MSTCN, videos: LongVideos) -> None:
    """End to end. It runs whole on any rung of a search, so that its features stay valid."""
    config, settings = job.config, SegmentationConfig.of(job.config)
    named = zip(videos.names.to_pylist(), videos.titles, strict=True)
    truths = {videos.root / path: videos.truths[name] for path, name in named}
    make = partial(stretch_sample, config.clip, settings, job.data.classes, truths)
    plan = Plan(config.seed, len(videos), settings.tuning_schedule())
    (source,), clips = video_sets(job, videos), settings.tuning.clips
    stream = SampleStream(source, plan, make, STRETCHES_IN_A_TASK, worker.skip)
    own = replace(
        job, folder=job.folder / "tuning", tensorboard=job.tensorboard / "tuning", budget=1.0
    )
    timelines = (
        SlidingClips(v, config.clip, settings.fps) for v in source.videos(range(len(source)))
    )
    frames = max(timeline.frames_in(clips) for timeline in timelines)
    task = SegmentFrames(encoder.backbone, head, settings.smoothing, clips, frames)
    train(own, worker, task, plan, stream.samples)


def _train(job: Job, worker: Worker, head: MSTCN, tracks: Sequence[FeatureSequence]) -> Metrics:
    settings = SegmentationConfig.of(job.config)
    plan = Plan(job.config.seed, len(tracks), settings)
    if worker.is_chief:
        write_bundle(job.folder / "train_videos.bundle", [track.name for track in tracks])

    def samples(steps: range, slots: range, _: Mapper) -> Iterator[Arrays]:
        for track in (tracks[plan.row(step, slot)] for step in steps for slot in slots):
            labels = track.truth.numbers_at(track.sampled, job.data.classes)
            yield {"features": track.features()[None], "labels": labels[None]}

    longest = max(len(track.sampled) for track in tracks)
    return train(job, worker, SegmentFeatures(head, settings.smoothing, longest), plan, samples)


def _test(job: Job, worker: Worker, head: MSTCN, tracks: Sequence[FeatureSequence]) -> Metrics:
    classes, found = job.data.classes, {}
    for row in range(worker.rank, len(tracks), worker.world):
        track = tracks[row]
        features = torch.from_numpy(track.features())
        found[row] = label_frames(head, features, track.sampled, track.truth.frames, classes)
        write_prediction(job.folder / "predictions" / track.name, found[row])
        write_ground_truth(job.folder / "groundTruth" / f"{track.name}.txt", track.truth)
        worker.journal.advance("testing", row + 1, len(tracks))
    found = {row: runs for theirs in worker.gather(found) for row, runs in theirs.items()}
    if not worker.is_chief:
        return {}
    write_mapping(job.folder / "mapping.txt", classes)
    _draw(job, tracks, found)
    pairs = ((found[row], track.truth) for row, track in enumerate(tracks))
    people = numbered([track.source for track in tracks])
    return segment_scores(pairs, SegmentationConfig.of(job.config).background, people)


def _draw(job: Job, tracks: Sequence[FeatureSequence], predicted: dict[int, Runs]) -> None:
    """Videos evenly spaced in the list, not the best ones."""
    rows = {}
    for row in sorted({len(tracks) * place // VIDEOS_DRAWN for place in range(VIDEOS_DRAWN)}):
        rows[f"{tracks[row].name}: truth"] = tracks[row].truth.each_frame()
        rows[f"{tracks[row].name}: predicted"] = predicted[row].each_frame()
    buffer = io.BytesIO()
    draw_timelines(rows).save(buffer, "png")
    (job.folder / "figures" / "timelines.png").write_bytes(buffer.getvalue())
