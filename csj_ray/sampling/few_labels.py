"""Draws the few training videos whose labels a classifier may use."""

import numpy as np

from csj_ray.config.schema import Config
from csj_ray.datasets import VideoTable
from csj_ray.datasets.names import Integers
from csj_ray.datasets.splits.holdout import label_pairs
from csj_ray.sampling.plan import Purpose, generator


def few_labels(videos: VideoTable, config: Config) -> VideoTable:
    """Those of the videos that `labels_per_class` or `label_share` leaves; all, with neither.

    With one seed, a smaller draw lies within a larger one.
    """
    if not config.has_few_labels:
        return videos
    labels = _rarest_labels(videos) if videos.is_multilabel else videos.labels
    turns = _turns(labels, videos.sources, generator(config.seed, Purpose.LABELS))
    if config.label_share is None:
        return videos.where(turns < (config.labels_per_class or 0))
    wanted = np.floor(config.label_share * np.bincount(labels) + 0.5).clip(min=1)
    return videos.where(turns < wanted[labels])


def _rarest_labels(videos: VideoTable) -> Integers:
    """A video is drawn for one class only, or a share of each would be far more of the whole."""
    rows, labels = label_pairs(videos.rows)
    order = np.lexsort((labels, np.bincount(labels)[labels], rows))
    return labels[order[np.searchsorted(rows[order], np.arange(len(videos)))]]


def _turns(labels: Integers, sources: Integers, rng: np.random.Generator) -> Integers:
    """Each video's turn in its class, from 0. Every source gives one before any gives another."""
    pairs = np.unique(labels * (sources.max() + 1) + sources, return_inverse=True)[1]
    rounds = _places(pairs, rng.permutation(len(pairs)))
    # Sources are shuffled themselves, so that a large one is no likelier to be first.
    return _places(labels, rounds * len(pairs) + rng.permutation(pairs.max() + 1)[pairs])


def _places(sets: Integers, order: Integers) -> Integers:
    """Each row's place within its set, when sorted by `order`."""
    rows = np.lexsort((order, sets))
    places = np.empty_like(rows)
    places[rows] = np.arange(len(rows)) - np.searchsorted(sets[rows], sets[rows])
    return places
