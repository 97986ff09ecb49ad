"""Every task, small, with micro-batches for it from the start of training to its end."""

from functools import partial

import numpy as np
import torch

from csj_ray.config.csj import CsjConfig
from csj_ray.config.network import ClipConfig, JitterConfig, ModelConfig
from csj_ray.config.segmentation import TcnConfig
from csj_ray.config.ssfa import SsfaConfig
from csj_ray.evaluation.classifiers import Finetune, Probe
from csj_ray.evaluation.segment_tasks import SegmentFeatures, SegmentFrames
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.methods.csj.task import CsjTask
from csj_ray.methods.ssfa.mining import mine
from csj_ray.methods.ssfa.task import SsfaTask
from csj_ray.models.image_networks import SmallCnn
from csj_ray.models.mstcn import MSTCN
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.batches import collate
from csj_ray.sampling.colour import draw_jitter

CLIP, MODEL, TCN = ClipConfig(frames=8, size=40), ModelConfig(10, 4), TcnConfig(2, 2, 8)
PAPER = CsjConfig(piece=(1, 2, 2))
PLUS = CsjConfig((*PAPER.tasks, "match", "contrast"), piece=(1, 2, 2), adaptive_weights=False)
DIRECT = CsjConfig(("direct",), grid=(4, 4, 4))


def pixels(rng, *shape):
    return rng.integers(0, 256, (*shape, 3), np.uint8)


def labelled(rng, progress):
    clip, jitter = pixels(rng, 8, 40, 40), draw_jitter(JitterConfig(), 8, rng)
    return {"clip": clip, "jitter": jitter, "label": np.array(rng.integers(3))}


def jigsaw(config, rng, progress):
    second = labelled(rng, progress)
    sample = make_jigsaw(pixels(rng, 8, 40, 40), config, config.grid_of(CLIP), progress, rng)
    motion = {"motion_only": np.array(rng.random() < 0.5)}
    return sample | motion | {"second": second["clip"], "second_jitter": second["jitter"]}


def snippet(rng, progress):
    frames, pairs, triplets = mine(100, SsfaConfig().mining, rng)
    images = {"frames": pixels(rng, len(frames), 16, 16), "stills": pixels(rng, 2, 16, 16)}
    return images | {"pairs": pairs, "triplets": triplets, "labels": rng.integers(3, size=2)}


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


def _csj(config):
    return lambda: CsjTask(R2D3D(MODEL), config, CLIP), partial(jigsaw, config), 4


# How to make each task, how to make a sample, and the samples in a micro-batch.
TASKS = {
    "csj": _csj(PAPER),
    "plus": _csj(PLUS),
    "direct": _csj(DIRECT),
    "finetune": (lambda: Finetune(R2D3D(MODEL), 3, 0.5), labelled, 4),
    "probe": (lambda: Probe(R2D3D(MODEL), 3, (1, 10), torch.randn(9, 32)), labelled, 4),
    "ssfa": (lambda: SsfaTask(SmallCnn(3, 16), 3, SsfaConfig()), snippet, 4),
    "segment": (lambda: SegmentFeatures(MSTCN(6, 3, TCN), 0.15, 30), track, 1),
    "tune": (lambda: SegmentFrames(R2D3D(MODEL), MSTCN(32, 3, TCN), 0.15, 6, 13), stretch, 1),
}


def make_task(name):
    torch.manual_seed(0)
    return TASKS[name][0]()


def micro_batches(name, count, device="cpu", seed=0):
    (_, sample, size), rng = TASKS[name], np.random.default_rng(seed)
    made = (collate([sample(rng, step / count) for _ in range(size)]) for step in range(count))
    return [{k: torch.from_numpy(a).to(device) for k, a in arrays.items()} for arrays in made]
