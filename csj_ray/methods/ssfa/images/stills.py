"""Labelled images, from stills or from the frames of labelled videos."""

from typing import NamedTuple

import numpy as np

from csj_ray.datasets.names import Integers
from csj_ray.methods.ssfa.images.sequences import ImageSequences
from csj_ray.sampling.plan import Purpose, generator
from csj_ray.video.records import Frames


class Stills(NamedTuple):
    pixels: Frames  # (N, S, S, C)
    labels: Integers
    groups: Integers


def few_stills(sequences: ImageSequences, per_class: int | None, seed: int) -> Stills:
    """One random frame from each of `per_class` sequences of every class, or from all it has."""
    rng, labels = generator(seed, Purpose.SUBSET, 1), sequences.column("label")
    classes = (np.flatnonzero(labels == label) for label in range(len(sequences.classes)))
    chosen = sequences.take(np.concatenate([rng.permutation(rows)[:per_class] for rows in classes]))
    pixels = [sequence.read(rng.integers(sequence.frames, size=1)) for sequence in chosen]
    return Stills(np.concatenate(pixels), chosen.column("label"), chosen.column("group"))


def spread_stills(sequences: ImageSequences, most: int) -> Stills:
    """From every sequence, the middle frames of up to `most` equal parts."""
    counts = np.minimum(sequences.column("frames"), most)
    pixels = [
        sequence.read((2 * np.arange(count) + 1) * sequence.frames // (2 * count))
        for sequence, count in zip(sequences, counts, strict=True)
    ]
    labels, groups = (np.repeat(sequences.column(name), counts) for name in ("label", "group"))
    return Stills(np.concatenate(pixels), labels, groups)
