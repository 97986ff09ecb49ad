"""For the tests of compiling, as in `tests/training/tasks.py`."""

import numpy as np

from csj_ray.config.network import ClipConfig, JitterConfig, ModelConfig
from csj_ray.methods.distil.config import DistilConfig
from csj_ray.methods.distil.sample import Lessons
from csj_ray.methods.distil.task import DistilTask
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.colour import draw_jitter
from csj_ray.sampling.feature_store import FeatureStore, Prepared
from tests.training.pixels import pixels

LESSONS = Lessons(DistilConfig(), ClipConfig(), Prepared(FeatureStore(None, 6), {}, False))


def lesson(rng, progress):
    clip, jitter = pixels(rng, 8, 40, 40), draw_jitter(JitterConfig(), 8, rng)
    return {"clip": clip, "jitter": jitter, "target": rng.standard_normal(6, np.float32)}


TASKS = {
    "distil": (lambda: DistilTask(R2D3D(ModelConfig(10, 4)), LESSONS, ClipConfig()), lesson, 4),
}
