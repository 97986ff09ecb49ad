"""Nearest neighbours by cosine, and recall."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from csj_ray.datasets import VideoTable
from csj_ray.evaluation.intervals import Integers, shares

RECALL_AT = (1, 5, 10, 20, 50)
QUERIES_AT_ONCE, GALLERY_AT_ONCE = 1024, 16_384  # 64 MB of similarities


def nearest(
    queries: NDArray[np.float32], gallery: NDArray[np.float32], count: int, device: Any = "cpu"
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The (Q, count) cosines and gallery rows of each query's nearest neighbours, best first."""
    asking = _unit(queries, device).split(QUERIES_AT_ONCE)
    cosines = [part.new_empty(len(part), 0) for part in asking]
    rows = [empty.long() for empty in cosines]
    for first in range(0, len(gallery), GALLERY_AT_ONCE):
        chunk = _unit(gallery[first : first + GALLERY_AT_ONCE], device)
        for index, part in enumerate(asking):
            best = (part @ chunk.T).topk(min(count, len(chunk)), sorted=False)
            both = torch.cat([cosines[index], best.values], 1)
            cosines[index], kept = both.topk(min(count, both.shape[1]))
            rows[index] = torch.cat([rows[index], best.indices + first], 1).gather(1, kept)
    return torch.cat(cosines).cpu().numpy(), torch.cat(rows).cpu().numpy()


def recall(
    query_labels: NDArray[np.int64],
    neighbour_labels: NDArray[np.int64],
    groups: NDArray[np.int64] | None = None,
) -> dict[str, float]:
    """In per cent: the queries that have their own class among their first k neighbours."""
    return _recall(neighbour_labels == query_labels[:, None], groups)


def recall_of_videos(
    queries: VideoTable, asking: Integers, gallery: VideoTable, found: Integers
) -> dict[str, float]:
    """From the (Q,) rows that asked and the (Q, k) that were found. One shared label is a hit."""
    groups = queries.sources[asking]
    if not queries.is_multilabel:
        return recall(queries.labels[asking], gallery.labels[found], groups)
    ours, theirs = (
        [set(its) for its in each.label_sets(range(len(each)))] for each in (queries, gallery)
    )
    pairs = zip(asking.tolist(), found.tolist(), strict=True)
    return _recall(np.array([[bool(ours[q] & theirs[n]) for n in its] for q, its in pairs]), groups)


def _recall(hits: NDArray[np.bool_], groups: Integers | None) -> dict[str, float]:
    groups = np.arange(len(hits)) if groups is None else groups
    return shares({f"recall@{k}": hits[:, :k].any(1) for k in RECALL_AT}, groups)


def _unit(features: NDArray[np.float32], device: Any) -> Tensor:
    return F.normalize(torch.tensor(features, device=device), dim=1)
