"""Brings long videos into the form that an MS-TCN takes: a file of features for each."""

from dataclasses import dataclass

import numpy as np

from csj_ray.datasets import Problem
from csj_ray.datasets.names import Integers
from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder
from csj_ray.nodes.job import Job
from csj_ray.nodes.splits import video_sets
from csj_ray.sampling.views import Unreadable
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.config import SegmentationConfig
from csj_ray.tasks.segmentation.data.feature_files import Features, read_features, write_features
from csj_ray.tasks.segmentation.data.frame_labels import Runs
from csj_ray.tasks.segmentation.data.recordings import LongVideos
from csj_ray.tasks.segmentation.segmenter import features_along
from csj_ray.tasks.segmentation.sliding_clips import SlidingClips
from csj_ray.training.worker import Worker


@dataclass(frozen=True)
class FeatureSequence:
    name: str
    truth: Runs
    source: int  # shared by videos that are not independent
    sampled: Integers  # the frame that each feature stands for
    file: Location
    frames_axis: int = 1
    stride: int = 1

    def features(self) -> Features:
        return np.ascontiguousarray(read_features(self.file, self.frames_axis)[:: self.stride])


def given_sequences(videos: LongVideos, stride: int) -> list[FeatureSequence]:
    return [
        FeatureSequence(
            row["name"],
            videos.truths[row["name"]],
            row["group"],
            np.arange(0, row["frames"], stride),
            (videos.root / row["path"]).pinned(row["digest"], row["mtime"]),
            row["frames_axis"],
            stride,
        )
        for row in videos.rows.to_pylist()
    ]


def extracted_sequences(
    job: Job, worker: Worker, encoder: Encoder, table: LongVideos
) -> list[FeatureSequence]:
    """Extracts the features that the node's folder lacks. Every worker must call it."""
    fps, (source,) = SegmentationConfig.of(job.config).fps, video_sets(job, table)
    videos = source.videos(range(len(table)))
    tracks = [
        FeatureSequence(
            name,
            table.truths[name],
            group,
            SlidingClips(video, encoder.clip, fps).frames,
            job.folder / "features" / f"{name}.npy",
        )
        for name, group, video in zip(
            table.titles, table.rows["group"].to_pylist(), videos, strict=True
        )
    ]

    def lacking() -> list[int]:
        """As the chief sees it, so that all agree."""
        rows = range(len(tracks) if worker.is_chief else 0)
        return worker.from_chief([row for row in rows if not tracks[row].file.exists()])

    mine = lacking()[worker.rank :: worker.world]
    found = features_along(encoder, [videos[row] for row in mine], fps, worker.mapper)
    for done, (place, features) in enumerate(found, 1):
        if isinstance(features, Unreadable):
            worker.skip(Problem(source.name(mine[place]), features.reason))
        elif not features.isfinite().all():
            raise UserError("The encoder gives features that are not finite; check its weights.")
        else:
            write_features(tracks[mine[place]].file, features.numpy())
        worker.journal.advance("extracting", done, len(mine))
    worker.pool_undecodable()  # the chief also waits here for the others
    broken = set(lacking())
    if len(broken) == len(tracks):
        raise UserError("None of the videos could be decoded; check them with `csj scan`.")
    return [track for row, track in enumerate(tracks) if row not in broken]
