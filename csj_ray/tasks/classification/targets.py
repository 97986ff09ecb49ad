"""What differs between videos of one label and of several."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import nn

from csj_ray.datasets import VideoTable
from csj_ray.evaluation.average_precision import mean_average_precision

Targets = NDArray[Any]  # (N,) classes, or where videos have several, (N, classes) truths


def targets_of(videos: VideoTable, classes: int) -> Targets:
    return videos.label_matrix(classes) if videos.is_multilabel else videos.labels


@torch.no_grad()
def start_at_priors(heads: Iterable[nn.Module], targets: Targets) -> None:
    """A sigmoid starts at a half, and a short schedule could not move it to a rare class's odds."""
    if targets.ndim == 2:
        shares = (targets.sum(0) + 0.5) / (len(targets) + 1)
        for head in heads:
            head.get_parameter("bias").copy_(torch.from_numpy(shares).logit())


def validation_score(probabilities: NDArray[Any], targets: Targets) -> tuple[str, float]:
    """Its metric's name, and its value."""
    if targets.ndim == 2:
        return "validation_mAP", float(mean_average_precision(probabilities, targets))
    return "validation_top1", 100 * float((probabilities.argmax(1) == targets).mean())


def log_likelihood(probabilities: NDArray[Any], targets: Targets) -> float:
    given, truth = torch.from_numpy(probabilities), torch.tensor(targets)
    if targets.ndim == 2:
        return -float(F.binary_cross_entropy(given, truth.to(given.dtype)))
    return float(given.gather(1, truth[:, None]).log().mean())
