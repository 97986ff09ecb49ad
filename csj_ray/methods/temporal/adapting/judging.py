"""Scores a candidate's features on validation videos, with their labels or without."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from csj_ray.evaluation.retrieval import nearest

RIDGE = 0.1  # times the number of videos, on standardised features

Floats = NDArray[np.float32]
Hits = dict[str, NDArray[np.float64]]  # by title: from 0 to 1, for each validation video


@dataclass(frozen=True)
class Features:
    """(videos, 2, C): the mean of the first half of each video's clips, and of the second."""

    forwards: Floats
    backwards: Floats | None  # of the same clips played backwards; labels make them needless
    labels: NDArray[np.bool_]  # (videos, classes)


def with_labels(training: Features, validation: Features) -> Hits:
    """Whether a video's neighbour shares a label, and the share of its k labels that are among
    the classifier's first k."""
    known, asked, truth = training.forwards.mean(1), validation.forwards.mean(1), validation.labels
    neighbours = training.labels[nearest(asked, known, 1)[1][:, 0]]
    ranks = (-_ridge(known, training.labels, asked)).argsort(1, kind="stable").argsort(1)
    counts = truth.sum(1)
    return {
        "Recall@1": (neighbours & truth).any(1).astype(float),
        "Linear classifier": (truth & (ranks < counts[:, None])).sum(1) / counts,
    }


def without_labels(training: Features, validation: Features) -> Hits:
    """Whether a video's first half finds its second, and whether its direction can be told."""
    assert training.backwards is not None and validation.backwards is not None
    rows = np.arange(len(validation.forwards))
    found = nearest(validation.forwards[:, 0], validation.forwards[:, 1], 1)[1][:, 0]
    known = np.stack([training.forwards, training.backwards]).mean(2)
    asked = np.stack([validation.forwards, validation.backwards]).mean(2)
    told = directions_told(known, asked).mean(0)
    return {"Own video": (found == rows).astype(float), "Direction": told}


def directions_told(known: Floats, asked: Floats) -> NDArray[np.bool_]:
    """(2, videos): where a classifier is right, from (2, videos, C) features, forwards first."""
    directions = np.eye(2, dtype=bool).repeat(known.shape[1], 0)
    scores = _ridge(np.concatenate(known), directions, np.concatenate(asked))
    return np.asarray(scores.argmax(1).reshape(2, -1) == np.arange(2)[:, None])


class Gain(NamedTuple):
    """In points."""

    mean: float
    error: float  # its standard error over groups
    of_best_group: float  # the most of it that comes from one group

    @property
    def is_beyond_noise(self) -> bool:
        """A lead on one video equals its standard error, and rounding must not decide."""
        return self.mean > max(self.error, self.of_best_group) + 1e-6


def gain(ours: Hits, theirs: Hits, groups: NDArray[np.int64]) -> Gain:
    differences = 100 * np.mean([ours[title] - theirs[title] for title in ours], axis=0)
    mean, numbers = float(differences.mean()), np.unique(groups, return_inverse=True)[1]
    of_best_group = float(np.bincount(numbers, differences).max() / len(differences))
    if len(strays := np.bincount(numbers, differences - mean)) < 2:
        return Gain(mean, np.inf, of_best_group)
    variance = np.square(strays).sum() * len(strays) / (len(strays) - 1)
    return Gain(mean, float(np.sqrt(variance) / len(differences)), of_best_group)


def _ridge(known: Floats, labels: NDArray[np.bool_], asked: Floats) -> NDArray[np.float64]:
    """A least-squares classifier's score for each class."""
    inputs, queries = torch.from_numpy(known).double(), torch.from_numpy(asked).double()
    variance, mean = torch.var_mean(inputs, 0, correction=0)
    scale = (variance + 0.01 * variance.mean() + 1e-20).rsqrt()
    inputs, queries = (inputs - mean) * scale, (queries - mean) * scale
    targets = torch.tensor(labels).double()
    penalty = RIDGE * len(inputs) * torch.eye(inputs.shape[1])
    weights = torch.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets)
    return np.asarray(queries @ weights + targets.mean(0))
