"""Frame accuracy, Edit and F1, as MS-TCN's evaluation defines them. All work on runs of frames."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from csj_ray.datasets.names import Integers
from csj_ray.evaluation.intervals import resampled
from csj_ray.tasks.segmentation.data.frame_labels import Runs

OVERLAPS = (10, 25, 50)  # per cent


class _Actions(NamedTuple):
    labels: Integers
    starts: Integers
    ends: Integers


def segment_scores(
    videos: Iterable[tuple[Runs, Runs]],
    background: Collection[str],
    groups: Integers | None = None,
) -> dict[str, float]:
    """Scores in per cent, from each video's prediction and ground truth, of equal length.

    With the videos' `groups`, each has an interval.
    """
    tallies = np.array([_tally(predicted, true, background) for predicted, true in videos])
    scores = {name: float(score) for name, score in _scores(tallies.sum(0)).items()}
    intervals = {} if groups is None else resampled(_scores, tallies, groups)
    return scores | {"videos": len(tallies)} | intervals


def _tally(predicted: Runs, true: Runs, background: Collection[str]) -> list[float]:
    numbers = {label: n for n, label in enumerate({*predicted.labels, *true.labels})}
    ours, theirs = (_actions(runs, numbers, background) for runs in (predicted, true))
    longest = max(len(ours.labels), len(theirs.labels), 1)
    edit = 1 - edit_distance(ours.labels, theirs.labels) / longest
    actions = len(ours.labels) + len(theirs.labels)
    return [_frames_right(predicted, true), true.frames, edit, 1, actions, *_hits(ours, theirs)]


def _scores(sums: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    right, frames, edits, videos, actions, *hits = sums.T
    f1 = {f"f1@{o}": 200 * n / np.maximum(actions, 1) for o, n in zip(OVERLAPS, hits, strict=True)}
    return {"accuracy": 100 * right / frames, "edit": 100 * edits / videos, **f1}


def edit_distance(one: Integers, other: Integers) -> int:
    """Levenshtein's, a row of the table at a time."""
    short, long = sorted((one, other), key=len)
    row = places = np.arange(len(long) + 1)
    for label in short:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (long != label)))
        row = np.minimum.accumulate(row - places) + places  # insertions
    return int(row[-1])


def _frames_right(predicted: Runs, true: Runs) -> int:
    ends = np.union1d(predicted.ends, true.ends)
    ours, theirs = (np.array(r.labels)[np.searchsorted(r.ends, ends)] for r in (predicted, true))
    return int(np.diff(ends, prepend=0)[ours == theirs].sum())


def _actions(runs: Runs, numbers: dict[str, int], background: Collection[str]) -> _Actions:
    kept = np.array([label not in background for label in runs.labels])
    edges = np.array([0, *runs.ends])
    edges[-1] -= 1  # MS-TCN ends the last run a frame early, and published scores follow it
    labels = np.array([numbers[label] for label in runs.labels])
    return _Actions(labels[kept], edges[:-1][kept], edges[1:][kept])


def _hits(ours: _Actions, theirs: _Actions) -> list[int]:
    """At each overlap, how many true actions are the best match of a predicted one."""
    # Only actions that meet can match, and there are no more such pairs than actions.
    firsts = np.searchsorted(theirs.ends, ours.starts, "right")
    counts = np.maximum(np.searchsorted(theirs.starts, ours.ends) - firsts, 0)
    our = np.repeat(np.arange(len(counts)), counts)
    their = np.arange(len(our)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    starts, ends = (ours.starts[our], theirs.starts[their]), (ours.ends[our], theirs.ends[their])
    shared = np.minimum(*ends) - np.maximum(*starts)
    iou = shared / (np.maximum(*ends) - np.minimum(*starts))
    iou *= ours.labels[our] == theirs.labels[their]
    order = np.lexsort((-iou, our))
    best = order[np.unique(our[order], return_index=True)[1]]
    return [len(set(their[best][iou[best] >= overlap / 100])) for overlap in OVERLAPS]
