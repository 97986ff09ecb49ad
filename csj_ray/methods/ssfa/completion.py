"""Sequence completion: given two frames, how well does 2 z2 - z1 point at the third?"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from csj_ray.datasets.names import Integers
from csj_ray.methods.ssfa.config import CompletionConfig
from csj_ray.methods.ssfa.neighbours import distances
from csj_ray.sampling.plan import Purpose, generator

SHOWN = 3  # of each query's nearest candidates


class Pool(NamedTuple):
    frames: list[Integers]  # each video's candidates, ascending
    queries: Integers  # (Q, 3): two frames and the true third, as places among all the candidates


class Completions(NamedTuple):
    ranks: Tensor  # (Q,), of the true frame, from 1
    nearest: Tensor  # (Q, SHOWN) candidates
    candidates: int

    @property
    def score(self) -> float:
        """The mean rank, in per cent of the pool. Lower is better, and chance is 50."""
        return 100 * float(self.ranks.double().mean()) / self.candidates


def draw_pool(lengths: Integers, widest_spacing: int, config: CompletionConfig) -> Pool:
    """Queries, their true frames, and other frames of the same videos. Every seed gets the same."""
    rng, ends = generator(0, Purpose.SUBSET, 2), np.cumsum(lengths)
    video = np.repeat(np.arange(len(lengths)), lengths)  # of each frame, with all end to end
    triplets = np.concatenate(
        [
            np.flatnonzero(video[: -2 * gap] == video[2 * gap :])[:, None] + gap * np.arange(3)
            for gap in range(1, widest_spacing + 1)
        ]
    )
    queries = triplets[rng.permutation(len(triplets))[: config.queries]]
    taken = np.full(len(video), config.candidates is None)
    taken[queries] = True
    asked = np.unique(video[queries])
    for end, length in zip(ends[asked], lengths[asked], strict=True):
        free = end - length + np.flatnonzero(~taken[end - length : end])
        taken[rng.permutation(free)[: config.per_video]] = True
    room = max((config.candidates or 0) - taken.sum(), 0)
    taken[rng.permutation(np.flatnonzero(np.isin(video, asked) & ~taken))[:room]] = True
    frames = [np.flatnonzero(part) for part in np.split(taken, ends[:-1])]
    return Pool(frames, (np.cumsum(taken) - 1)[queries])


def complete(features: Tensor, queries: Integers) -> Completions:
    """`features` are the candidates'. Ties share their ranks, so a constant scores as chance."""
    ranks, nearest = [], []
    for part in torch.from_numpy(queries).to(features.device).split(256):
        first, second, truth = part.T
        found = distances(2 * features[second] - features[first], features)
        true = found.gather(1, truth[:, None])
        ranks.append((found < true).sum(1) + ((found == true).sum(1) + 1) / 2)
        nearest.append(found.topk(min(SHOWN, len(features)), largest=False).indices)
    return Completions(torch.cat(ranks).cpu(), torch.cat(nearest).cpu(), len(features))
