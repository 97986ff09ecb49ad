"""Classifying images by their nearest labelled ones, in Euclidean distance."""

import torch
from torch import Tensor

QUERIES_AT_ONCE = 512


def distances(queries: Tensor, gallery: Tensor) -> Tensor:
    """(Q, G). Through a matrix product, equal features would not be equally far."""
    return torch.cdist(queries, gallery, compute_mode="donot_use_mm_for_euclid_dist")


def voted_classes(queries: Tensor, gallery: Tensor, labels: Tensor, voters: int) -> Tensor:
    """The commonest class of each query's neighbours. A tie goes to the nearest of the tied."""
    chosen = []
    for part in queries.split(QUERIES_AT_ONCE):
        near = distances(part, gallery).topk(min(voters, len(gallery)), largest=False)
        votes = labels[near.indices]
        support = (votes[:, :, None] == votes[:, None]).sum(2)
        chosen.append(votes.gather(1, support.argmax(1, keepdim=True))[:, 0])
    return torch.cat(chosen)


def class_closeness(queries: Tensor, gallery: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(Q, classes): minus the distance to the nearest image of each class."""
    parts = [
        part.new_full((len(part), classes), -torch.inf).scatter_reduce(
            1, labels.expand(len(part), -1), -distances(part, gallery), "amax"
        )
        for part in queries.split(QUERIES_AT_ONCE)
    ]
    return torch.cat(parts)
