"""Exact frames from video files, and a cache of them at training size."""

from csj_ray.retries import StorageError
from csj_ray.video.cache.fetching import fetched_ahead
from csj_ray.video.cache.frame_cache import CacheSummary, FrameCache
from csj_ray.video.cache.jpeg import CACHE_FORMAT
from csj_ray.video.cache.parts import DamagedCache
from csj_ray.video.decoding.probing import PROBE_VERSION, probe
from csj_ray.video.frames import iter_frames, load_frames, load_sound_frames, read_frames
from csj_ray.video.records import BrokenVideo, DamagedFrames, FrameSpec, Video, VideoInfo
from csj_ray.video.resampling import frame_count, frame_size, source_indices
from csj_ray.video.spans import span_of
from csj_ray.video.windows import load_windows

__all__ = [
    "CACHE_FORMAT",
    "PROBE_VERSION",
    "BrokenVideo",
    "CacheSummary",
    "DamagedCache",
    "DamagedFrames",
    "FrameCache",
    "FrameSpec",
    "StorageError",
    "Video",
    "VideoInfo",
    "fetched_ahead",
    "frame_count",
    "frame_size",
    "iter_frames",
    "load_frames",
    "load_sound_frames",
    "load_windows",
    "probe",
    "read_frames",
    "source_indices",
    "span_of",
]
