"""Makes a training sample out of a clip, on a CPU worker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from csj_ray.methods.csj.config import CsjConfig, Grid
from csj_ray.methods.csj.puzzle import sample_free_puzzle, sample_puzzle
from csj_ray.methods.csj.targets import describe
from csj_ray.sampling.colour import LUMA, draw_jitter


def make_jigsaw(
    clip: NDArray[np.uint8],
    config: CsjConfig,
    grid: Grid,
    progress: float,
    rng: np.random.Generator,
) -> dict[str, NDArray[Any]]:
    """`clip` is (T, H, W, 3), and `progress` the share of training that is done."""
    varies = variation(clip) >= config.flat_threshold
    direct = "direct" in config.tasks
    if direct:
        puzzle = sample_free_puzzle(varies.tolist(), rng)
    else:
        puzzle = sample_puzzle(grid, np.where(varies, degree_at(config, progress), 1).tolist(), rng)
    return {
        "clip": clip,
        "jitter": draw_jitter(config.jitter, len(clip), rng),
        "raw_jitter": draw_jitter(config.jitter, len(clip), rng),
        **describe(puzzle, direct),
    }


def degree_at(config: CsjConfig, progress: float) -> int:
    """The curriculum spends equal shares of training at each degree, from 3 up."""
    return 3 + int(progress * (config.degree - 2)) if config.curriculum else config.degree


def variation(clip: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(3,): the root mean variance of the grey level along T, H and W."""
    every = max(clip.shape[1] // 28, 1)  # a sample of the pixels is enough
    grey = clip[:, ::every, ::every] @ np.array(LUMA, np.float32)
    return np.sqrt(np.array([grey.var(axis).mean() for axis in range(3)], np.float32))
