"""The untouched videos that are timed: DATA/originals/DATASET/CLASS/*."""

from pathlib import Path

from csj_ray.datasets import VideoTable, find_videos
from csj_ray.storage import Location, user_cache


def originals(data: Path, dataset: str) -> VideoTable:
    return find_videos(Location.of(data / "originals" / dataset), user_cache(), map)


def counted(table: VideoTable) -> list[tuple[str, int]]:
    """Each video's path and true number of frames, for the peers."""
    return [(video.file.path, video.info.frames) for video in table.videos(range(len(table)))]
