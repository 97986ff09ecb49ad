"""Makes a sample for supervised training, on a CPU worker."""

import numpy as np

from csj_ray.config.network import ClipConfig, JitterConfig
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.clips import random_clip
from csj_ray.sampling.colour import draw_jitter
from csj_ray.sampling.stream import Draw


def labelled_sample(clip: ClipConfig, jitter: JitterConfig, draw: Draw) -> Sample:
    rng = draw.rng()
    return {
        "clip": random_clip(draw.video, clip, rng),
        "jitter": draw_jitter(jitter, clip.frames, rng),
        "label": np.array(draw.label),
    }


def multilabel_sample(classes: int, clip: ClipConfig, jitter: JitterConfig, draw: Draw) -> Sample:
    """Its label says of each class whether the video has it."""
    truths = np.isin(np.arange(classes), draw.labels)
    return {**labelled_sample(clip, jitter, draw), "label": truths}
