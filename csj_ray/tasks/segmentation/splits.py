"""Which long videos a `segmentation` node trains on and is scored on."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from csj_ray.config.schema import Config
from csj_ray.datasets import Dataset
from csj_ray.errors import UserError
from csj_ray.nodes.job import Job
from csj_ray.nodes.splits import labelled_videos
from csj_ray.sampling.plan import Purpose, generator
from csj_ray.tasks.segmentation.config import FEATURE_FILES, SegmentationConfig
from csj_ray.tasks.segmentation.data.recordings import LongVideos


def long_videos(dataset: Dataset, config: Config) -> tuple[LongVideos, LongVideos]:
    settings = SegmentationConfig.of(config)
    if dataset.layout == FEATURE_FILES and settings.backbone == "finetuned":
        raise UserError(
            f"segmentation.backbone=finetuned needs videos, but {dataset.root} is read as feature "
            "files; add the videos, or leave the backbone frozen."
        )
    if dataset.layout != FEATURE_FILES and settings.feature_stride != 1:
        raise UserError(
            f"segmentation.feature_stride={settings.feature_stride} is for feature files; for "
            "videos, set segmentation.fps."
        )
    training, scored = labelled_videos(dataset, config)
    if settings.train_videos:
        rows = generator(config.seed, Purpose.SUBSET).permutation(len(training))
        training = training.take(np.sort(rows[: settings.train_videos]))
    both = cast(tuple[LongVideos, LongVideos], (training, scored))
    for videos in both:
        _check_lengths(videos, settings.max_mismatch)
    return both


def check_weights_are_used(job: Job, ancestors: Mapping[str, Job]) -> None:
    if job.weights and job.data.layout == FEATURE_FILES:
        raise UserError(
            f"{job.data.root} is read as feature files, so the weights {job.weights} would go "
            "unused; add the videos, or give no weights."
        )


def _check_lengths(videos: LongVideos, most: int) -> None:
    for row in videos.rows.select(["name", "path", "frames"]).to_pylist():
        labelled = videos.truths[row["name"]].frames
        if abs(row["frames"] - labelled) > most:
            raise UserError(
                f"{videos.root / row['path']} has {row['frames']:,} frames, but its labels cover "
                f"{labelled:,}; check that both are at one frame rate, or raise "
                f"segmentation.max_mismatch from {most}."
            )
