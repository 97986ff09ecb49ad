"""For the tests of compiling, as in `tests/training/tasks.py`."""

import numpy as np

from csj_ray.config.network import ModelConfig
from csj_ray.methods.temporal.config import TemporalConfig
from csj_ray.methods.temporal.task import TemporalTask
from csj_ray.models.published.temporal import CHANNELS, SIDE, TemporalModel
from tests.published import MEAN, STD, TINY

OPTIONS = {"config": {"model_type": "dinov2", **TINY["dinov2"][1]}, "mean": MEAN, "std": STD}
MODEL = ModelConfig(name="temporal", options=OPTIONS | {"layer": 1, "width": 4})


def two_clips(rng, progress):
    return {
        "maps": rng.standard_normal((2, 6, SIDE * SIDE * CHANNELS)).astype(np.float16),
        "corners": rng.random((2, 2), np.float32),
        "is_mirrored": rng.random(2) < 0.5,
    }


TASKS = {"temporal": (lambda: TemporalTask(TemporalModel(MODEL), TemporalConfig()), two_clips, 4)}
