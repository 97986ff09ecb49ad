"""From a video file to the clips that an encoder takes. It needs no torch."""

import os
from dataclasses import replace

from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.sampling.clips import centre_crop, even_windows, frame_spec
from csj_ray.storage import Location
from csj_ray.video import Video, load_windows, probe
from csj_ray.video.folders.probing import holds_frames
from csj_ray.video.records import Frames


def open_video(path: str | os.PathLike[str] | Location | Video) -> Video:
    """A video file, at a path or a URI, for `centre_clips`."""
    if isinstance(path, Video):
        return path
    file = Location.of(path)
    if not file.exists() or (file.is_dir() and not holds_frames(file)):
        raise UserError(f"There is no file {file}; name a video.")
    return Video(file, probe(file))


def at_rate(video: Video, folder_fps: float | None) -> Video:
    """A folder of frames at this rate. A file keeps its own."""
    if not (folder_fps and video.info.pattern):
        return video
    return replace(video, info=replace(video.info, fps=folder_fps))


def centre_clips(video: Video, clip: ClipConfig, count: int = 10) -> Frames:
    """(count, T, H, W, 3): evenly spaced clips, cropped in the centre."""
    frames, windows = load_windows(video, frame_spec(clip), even_windows(video, clip, count))
    return centre_crop(frames, clip.size)[windows]
