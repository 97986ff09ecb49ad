"""Scores of a classifier whose videos may have several labels, in per cent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csj_ray.evaluation.class_scores import FORMAT_VERSION
from csj_ray.evaluation.intervals import Integers, bootstrapped

RESAMPLES = 200  # each ranks every class anew; the interval's width is then known to 5%

Floats = NDArray[np.floating[Any]]
Truth = NDArray[np.bool_]  # (videos, classes)


def average_precisions(scores: Floats, truth: Truth, weights: Integers | None = None) -> Floats:
    """(..., classes): the mean precision at each of a class's videos, or NaN if it has none.

    `weights` (..., videos) says how many times each video counts. Tied videos share one precision.
    """
    weights = np.ones(len(truth), np.int64) if weights is None else weights
    by_video, found = np.ascontiguousarray(np.moveaxis(weights, -1, 0)), []
    for its_scores, its_truth in zip(scores.T, truth.T, strict=True):
        order = np.argsort(-its_scores)
        ranked, places = -its_scores[order], np.flatnonzero(its_truth[order])
        ends = np.searchsorted(ranked, ranked[places], "right")  # of each one's run of ties
        own = by_video[order[places]]
        right = own.cumsum(0)[np.searchsorted(places, ends) - 1]
        precisions = right / by_video[order].cumsum(0)[ends - 1].clip(min=1)
        with np.errstate(invalid="ignore"):
            found.append(100 * ((own * precisions).sum(0) / own.sum(0)))
    return np.stack(found, -1)


def mean_average_precision(scores: Floats, truth: Truth, weights: Integers | None = None) -> Any:
    """Over the classes that have a video."""
    return np.nanmean(average_precisions(scores, truth, weights), -1)


def precision_scores(scores: Floats, truth: Truth, groups: Integers) -> dict[str, float]:
    groups = np.unique(groups, return_inverse=True)[1]
    interval = bootstrapped(
        lambda times: {"mAP": mean_average_precision(scores, truth, times[..., groups])},
        int(groups.max()) + 1,
        RESAMPLES,
    )
    return {
        "mAP": float(mean_average_precision(scores, truth)),
        **interval,
        "videos": len(truth),
        "scored_classes": int(truth.any(0).sum()),
    }


def precision_details(scores: Floats, truth: Truth, classes: Sequence[str]) -> dict[str, Any]:
    """Each class's average precision, ready for JSON."""
    each = [None if np.isnan(p) else p for p in average_precisions(scores, truth).tolist()]
    return {"format_version": FORMAT_VERSION, "classes": list(classes), "average_precision": each}
