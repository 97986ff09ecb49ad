"""Scores of a classifier, in per cent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csj_ray.evaluation.intervals import shares

FORMAT_VERSION = 1


def ranks_of_truth(
    probabilities: NDArray[np.float32], labels: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Where each video's class comes, from 0. A tie goes to the lower class, as in `argmax`."""
    order = np.argsort(-probabilities, axis=1, kind="stable")
    return np.asarray((order == labels[:, None]).argmax(1), np.int64)


def accuracy_scores(
    probabilities: NDArray[np.float32],
    labels: NDArray[np.int64],
    groups: NDArray[np.int64] | None = None,
) -> dict[str, float]:
    ranks = ranks_of_truth(probabilities, labels)
    groups = np.arange(len(labels)) if groups is None else groups
    by_class = [(ranks[labels == label] == 0).mean() for label in np.unique(labels)]
    return {
        **shares({"top1": ranks == 0, "top5": ranks < 5}, groups),
        "mean_class_accuracy": 100 * float(np.mean(by_class)),
        "videos": len(labels),
    }


def class_details(
    probabilities: NDArray[np.float32], labels: NDArray[np.int64], classes: Sequence[str]
) -> dict[str, Any]:
    """The confusion matrix (true class by predicted) and each class's accuracy, ready for JSON."""
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (labels, probabilities.argmax(1)), 1)
    accuracy = [
        100 * float(row[i] / row.sum()) if row.any() else None for i, row in enumerate(confusion)
    ]
    return {
        "format_version": FORMAT_VERSION,
        "classes": list(classes),
        "accuracy": accuracy,
        "confusion": confusion.tolist(),
    }
