"""Labelled images, from stills or from the frames of labelled videos."""

from typing import NamedTuple

import numpy as np

from csj_ray.datasets.names import Integers
from csj_ray.datasets.reels import Reels
from csj_ray.sampling.plan import Purpose, generator
from csj_ray.video.records import Pixels


class Stills(NamedTuple):
    pixels: Pixels  # (N, S, S, C)
    labels: Integers
    groups: Integers


def few_stills(reels: Reels, per_class: int | None, seed: int) -> Stills:
    """One random frame from each of `per_class` reels of every class, or from all that it has."""
    rng, labels = generator(seed, Purpose.SUBSET, 1), reels.column("label")
    classes = (np.flatnonzero(labels == label) for label in range(len(reels.classes)))
    chosen = reels.take(np.concatenate([rng.permutation(rows)[:per_class] for rows in classes]))
    pixels = [reel.read(rng.integers(reel.frames, size=1)) for reel in chosen]
    return Stills(np.concatenate(pixels), chosen.column("label"), chosen.column("group"))


def spread_stills(reels: Reels, most: int) -> Stills:
    """From every reel, the middle frames of up to `most` equal parts."""
    counts = np.minimum(reels.column("frames"), most)
    pixels = [
        reel.read((2 * np.arange(count) + 1) * reel.frames // (2 * count))
        for reel, count in zip(reels, counts, strict=True)
    ]
    labels, groups = (np.repeat(reels.column(name), counts) for name in ("label", "group"))
    return Stills(np.concatenate(pixels), labels, groups)
