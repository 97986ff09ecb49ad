"""Fills the cache of features, for a method that trains on them."""

from itertools import chain

from csj_ray.datasets import Problem
from csj_ray.evaluation.caching import CachingEncoder
from csj_ray.evaluation.encoder import Views
from csj_ray.evaluation.extraction import numbered_videos
from csj_ray.sampling.feature_store import FeatureStore, Prepared
from csj_ray.sampling.video_set import VideoSet
from csj_ray.sampling.views import Unreadable
from csj_ray.training.worker import Worker


def encode_all(
    encoder: CachingEncoder,
    videos: VideoSet,
    views: Views,
    worker: Worker,
    phase: str,
    store: FeatureStore,
) -> Prepared:
    """`store` is the encoder's own: that of its clips, or one of its frames'.

    Every worker must call it, and none returns before all are done.
    """
    videos = videos.distinct()  # an epoch draws a long recording many times
    mine, broken = range(worker.rank, len(videos), worker.world), {}
    has_clips = store == encoder.clip_store()
    found = encoder.encode_videos(numbered_videos(videos, mine), views, worker.mapper)
    for done, (row, features) in enumerate(found, 1):
        (video,) = videos.videos([row])
        if isinstance(features, Unreadable):
            broken[video.info.frames_key] = features.reason
            worker.skip(Problem(videos.name(row), features.reason))
        elif (
            has_clips and not store.has(video, windows := views.windows(encoder.clip, video)).all()
        ):
            store.write(video, windows, features.numpy())
        worker.journal.advance(phase, done, len(mine))
    everyone = dict(chain.from_iterable(theirs.items() for theirs in worker.from_all(broken)))
    return Prepared(store, everyone, videos.cache is not None)
