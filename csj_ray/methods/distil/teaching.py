"""Runs the teacher over the training videos, once."""

from dataclasses import replace

from csj_ray.evaluation.caching import CachingEncoder
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.sources import read_weights
from csj_ray.methods.distil.config import DistilConfig
from csj_ray.methods.distil.sample import Lessons
from csj_ray.nodes.job import Job
from csj_ray.nodes.preparing import encode_all
from csj_ray.sampling.video_set import VideoSet
from csj_ray.training.worker import Worker


def prepare(
    job: Job, worker: Worker, student: Encoder, videos: VideoSet, settings: DistilConfig
) -> Lessons:
    weights = read_weights(job.other_weights["distil.teacher"])
    backbone = weights.backbone().to(worker.device)
    teacher = CachingEncoder(backbone, weights.clip, worker.precision, job.cache_dir)
    # The frame cache has the student's size, so the teacher reads the files.
    files, store = replace(videos, cache=None), teacher.clip_store()
    targets = encode_all(teacher, files, Views(settings.clips), worker, "teaching", store)
    return Lessons(settings, weights.clip, targets)
