"""Which videos a node trains on and is scored on."""

import numpy as np

from csj_ray.config.schema import Config
from csj_ray.datasets import Dataset, VideoTable
from csj_ray.errors import UserError, suggestion
from csj_ray.nodes.job import Job
from csj_ray.sampling.clips import frame_spec
from csj_ray.sampling.few_labels import few_labels
from csj_ray.sampling.video_set import VideoSet
from csj_ray.video import FrameCache


def unlabelled_videos(dataset: Dataset, config: Config) -> tuple[VideoTable]:
    """The videos to pretrain on. A long one comes several times, once for each draw of an epoch."""
    videos, unlisted = dataset.videos("train"), dataset.unlisted
    for _ in range((config.evaluate_on == "validation") + config.keep_validation_unseen):
        videos, held = videos.hold_out(config.validation_share)
        unlisted = unlisted and unlisted.where(~unlisted.is_kin_of(held))
    videos = videos.with_unlabelled(unlisted) if unlisted else videos
    return (videos.evenly(dataset.seconds_per_draw) if dataset.seconds_per_draw else videos,)


def training_videos(dataset: Dataset, config: Config) -> VideoTable:
    """The training split, less any part of it that is scored."""
    videos = dataset.videos("train")
    return videos.hold_out(config.held_out)[0] if config.held_out else videos


def choosing_videos(dataset: Dataset, config: Config) -> tuple[VideoTable, VideoTable]:
    """The rest of the training videos, and those that `keep_validation_unseen` leaves out."""
    return training_videos(dataset, config).hold_out(config.validation_share)


def unseen_videos(dataset: Dataset, config: Config) -> tuple[VideoTable]:
    """Videos that pretraining leaves out. Validation ones need no labels."""
    if config.evaluate_on == "test":
        return (dataset.scored_videos(),)
    return (dataset.videos("train").hold_out(config.validation_share)[1],)


def labelled_videos(dataset: Dataset, config: Config) -> tuple[VideoTable, VideoTable]:
    """The videos to train on, and those to score. Any without a label are in neither."""
    videos = dataset.videos("train")
    if (videos.labels < 0).all():
        raise UserError(
            f"{dataset.root} has training videos without labels, so nothing can be scored on it; "
            "give it lists or class folders (data.columns.label names a table's column), or run "
            "only=pretrain."
        )
    if config.evaluate_on == "test":
        for name in dataset.untrained.get(dataset.scored_split or "", []):
            known = videos.label_matrix(len(dataset.classes)).any(0)
            hint = suggestion(name, np.array(dataset.classes)[known].tolist())
            raise UserError(
                f"The {dataset.scored_split} split of {dataset.root} has the class '{name}', which "
                f"no training video has, so it could never be right; rename it: {hint}"
            )
        return videos.labelled(), dataset.scored_videos()
    # Of all the videos, so that they are among those that pretraining leaves out.
    training, scored = (each.labelled() for each in videos.hold_out(config.validation_share))
    if not (training and scored):
        raise UserError(
            f"Too few training videos of {dataset.root} have labels for some to be held out; "
            "label more, or set evaluate_on=test."
        )
    return training, scored


def classified_videos(dataset: Dataset, config: Config) -> tuple[VideoTable, VideoTable]:
    """The videos whose labels a classifier may use, and those to score."""
    training, scored = labelled_videos(dataset, config)
    return few_labels(training, config), scored


def frame_cache(job: Job) -> FrameCache:
    return FrameCache(job.cache_dir, frame_spec(job.config.clip))


def video_sets(job: Job, *tables: VideoTable) -> list[VideoSet]:
    cache = frame_cache(job) if job.cached else None
    return [VideoSet(table, cache, job.cache_is_whole) for table in tables]
