"""From a video to a CSJ sample: what a CPU worker runs."""

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.clips import NEARBY_SECONDS, clip_at, random_start, whereabouts
from csj_ray.sampling.colour import draw_jitter
from csj_ray.sampling.stream import Draw


def jigsaw_sample(clip: ClipConfig, config: CsjConfig, draw: Draw) -> Sample:
    rng, video = draw.rng(), draw.video
    frames = clip_at(video, start := random_start(video, clip, rng), clip, rng)
    if config.still:
        frames = np.repeat(frames[:1], clip.frames, axis=0)
    sample = make_jigsaw(frames, config, config.grid_of(clip), draw.progress, rng)
    if "contrast" in config.tasks:
        nearby = config.contrast.nearby or (NEARBY_SECONDS if draw.of_recordings else np.inf)
        second = random_start(video, clip, rng, start, nearby)
        sample["second"] = clip_at(video, second, clip, rng)
        sample["second_jitter"] = draw_jitter(config.jitter, clip.frames, rng)
        sample["motion_only"] = np.array(rng.random() < config.contrast.motion_only)
        if nearby < np.inf:
            sample |= whereabouts(video, clip, (start, second), nearby)
    return sample
