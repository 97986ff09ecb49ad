"""A paper-size sample that takes no time to make. CPU workers import it, so it needs no torch."""

from functools import cache

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.stream import Draw

CLIP = ClipConfig(stretch_to=171, fps=None)


def ready_made(draw: Draw) -> Sample:
    return _sample()


@cache
def _sample() -> Sample:
    rng, config = np.random.default_rng(0), CsjConfig()
    clip = rng.integers(0, 256, (CLIP.frames, CLIP.size, CLIP.size, 3), np.uint8)
    return make_jigsaw(clip, config, config.grid_of(CLIP), 0.5, rng)
