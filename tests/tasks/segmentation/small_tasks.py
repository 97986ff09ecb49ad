"""For the tests of compiling, as in `tests/training/tasks.py`."""

import numpy as np

from csj_ray.config.network import JitterConfig, ModelConfig
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.colour import draw_jitter
from csj_ray.tasks.segmentation.config import TcnConfig
from csj_ray.tasks.segmentation.mstcn import MSTCN
from csj_ray.tasks.segmentation.tasks import SegmentFeatures, SegmentFrames
from tests.training.pixels import pixels

MODEL, TCN = ModelConfig(10, 4), TcnConfig(2, 2, 8)


def track(rng, progress):
    steps = rng.integers(2, 31)
    features = rng.standard_normal((steps, 6), np.float32)
    return {"features": features, "labels": rng.integers(3, size=steps)}


def stretch(rng, progress):
    clips = rng.integers(2, 7)
    return {
        "frames": pixels(rng, clips + 7, 40, 40),
        "jitter": draw_jitter(JitterConfig(), clips + 7, rng),
        "windows": np.arange(clips)[:, None] + np.arange(8),
        "labels": rng.integers(3, size=clips),
    }


TASKS = {
    "segment": (lambda: SegmentFeatures(MSTCN(6, 3, TCN), 0.15, 30), track, 1),
    "tune": (lambda: SegmentFrames(R2D3D(MODEL), MSTCN(32, 3, TCN), 0.15, 6, 13), stretch, 1),
}
