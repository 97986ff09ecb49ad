"""Every task, small, with micro-batches for it from the start of training to its end."""

from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from csj_ray.config.network import ClipConfig, JitterConfig, ModelConfig
from csj_ray.features import FEATURES
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.batches import collate
from csj_ray.sampling.colour import draw_jitter
from csj_ray.tasks.classification.tasks import Finetune, Probe
from tests.training.pixels import pixels

CLIP, MODEL = ClipConfig(frames=8, size=40), ModelConfig(10, 4)
PAPER = CsjConfig(piece=(1, 2, 2))
PLUS = CsjConfig((*PAPER.tasks, "match", "contrast"), piece=(1, 2, 2), adaptive_weights=False)
DIRECT = CsjConfig(("direct",), grid=(4, 4, 4))


def labelled(rng, progress):
    clip, jitter = pixels(rng, 8, 40, 40), draw_jitter(JitterConfig(), 8, rng)
    return {"clip": clip, "jitter": jitter, "label": np.array(rng.integers(3))}


def jigsaw(config, rng, progress):
    second = labelled(rng, progress)
    sample = make_jigsaw(pixels(rng, 8, 40, 40), config, config.grid_of(CLIP), progress, rng)
    motion = {"motion_only": np.array(rng.random() < 0.5)}
    return sample | motion | {"second": second["clip"], "second_jitter": second["jitter"]}


def _csj(config):
    return lambda: CsjTask(R2D3D(MODEL), config, CLIP), partial(jigsaw, config), 4


# How to make each task, how to make a sample, and the samples in a micro-batch.
TASKS = {
    "csj": _csj(PAPER),
    "plus": _csj(PLUS),
    "direct": _csj(DIRECT),
    "finetune": (lambda: Finetune(R2D3D(MODEL), 3, 0.5), labelled, 4),
    "probe": (lambda: Probe(R2D3D(MODEL), 3, (1, 10), torch.randn(9, 32)), labelled, 4),
}
for feature in FEATURES:
    if Path(__file__).parents[1].joinpath(*feature.split("."), "small_tasks.py").exists():
        TASKS |= import_module(f"tests.{feature}.small_tasks").TASKS


def make_task(name):
    torch.manual_seed(0)
    return TASKS[name][0]()


def micro_batches(name, count, device="cpu", seed=0):
    (_, sample, size), rng = TASKS[name], np.random.default_rng(seed)
    made = (collate([sample(rng, step / count) for _ in range(size)]) for step in range(count))
    return [{k: torch.from_numpy(a).to(device) for k, a in arrays.items()} for arrays in made]
