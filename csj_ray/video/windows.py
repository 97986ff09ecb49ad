"""Loads the frames of windows, and keeps them clear of those that a video has lost to damage."""

import numpy as np

from csj_ray.video.frames import load_sound_frames, lost_among
from csj_ray.video.records import DamagedFrames, Frames, FrameSpec, Integers, Video
from csj_ray.video.resampling import frame_count

FIRST_REACH = 32  # frames on each side of a lost one, in which to look for more


def load_windows(video: Video, spec: FrameSpec, windows: Integers) -> tuple[Frames, Integers]:
    """Each distinct frame once, and the (clips, T) `windows` as indices of those.

    A window with a damaged frame moves to the nearest place that has none.
    """
    count, lost = frame_count(video.info, spec), np.empty(0, np.int64)
    moved = windows = windows.clip(max=count - 1)
    reach = FIRST_REACH
    while True:
        indices, places = np.unique(moved, return_inverse=True)
        frames, is_sound = load_sound_frames(video, spec, indices)
        if is_sound.all():
            return frames, places.reshape(windows.shape)
        found, every = indices[~is_sound], np.arange(count)
        is_near = found.searchsorted(every - reach) < found.searchsorted(every + reach)
        lost = np.unique(np.concatenate([lost, found, lost_among(video, spec, every[is_near])]))
        reach = min(2 * reach, count)
        moved = windows + [[_shift(video, window, lost, count)] for window in windows]


def _shift(video: Video, window: Integers, lost: Integers, count: int) -> int:
    if not np.isin(window, lost).any():
        return 0
    # The shifts that keep it within each stretch between two lost frames.
    least = np.append(0, lost + 1) - window.min()
    most = np.append(lost, count) - 1 - window.max()
    shifts = np.clip(0, least, most)[least <= most]
    if not len(shifts):
        raise DamagedFrames(video.file)
    return int(shifts[np.abs(shifts).argmin()])
