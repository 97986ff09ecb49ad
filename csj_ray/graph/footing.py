"""What a node's weights have seen, and what that means for its score."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from csj_ray.datasets import Dataset, VideoTable
from csj_ray.datasets.account import OFFICIAL
from csj_ray.errors import UserError
from csj_ray.models.provenance import Hashes, Provenance
from csj_ray.nodes.kind import Kind, Videos


def scored_videos(kind: Kind, videos: Sequence[Videos]) -> VideoTable | None:
    scored = videos[kind.scored] if kind.scored is not None and videos[kind.scored :] else None
    return scored if isinstance(scored, VideoTable) else None


def after_training(start: Provenance, kind: Kind, videos: Sequence[Videos]) -> Provenance:
    if not videos or not isinstance(training := videos[0], VideoTable):
        return Provenance(start.about, start.labelled, start.unlabelled, is_whole=False)
    with_labels = not kind.pretrains and bool((training.labels >= 0).any())
    # Another table may cut the same recordings at other times.
    return start.after(np.union1d(training.digest_starts, _of_files(training)), with_labels)


def footing(start: Provenance, data: Any, scored: VideoTable, weights: str) -> dict[str, int]:
    """The counts that stand beside a score. Refuses weights that have seen its labels."""
    assert isinstance(data, Dataset)
    files = _of_files(scored)
    is_known = np.isin(scored.digest_starts, start.labelled)
    if scored.has_spans:
        is_known |= np.isin(files, start.labelled) & ~np.isin(files, _shared_files(data, scored))
    is_scored_split = scored is data.splits.get(data.scored_split or "")
    if is_scored_split and data.origin == OFFICIAL:  # its own repeats are counted instead
        is_known &= ~np.isin(scored.digest_starts, data.splits["train"].digest_starts)
    if is_known.any():
        raise UserError(
            f"{weights} were trained on the labels of {is_known.sum():,} of the {len(scored):,} "
            f"videos to be scored, such as '{scored.names[int(is_known.argmax())]}'; score on "
            "other videos, or train those weights with the same evaluate_on and data settings."
        )
    is_seen = np.isin([scored.digest_starts, files], start.unlabelled).any(0)
    counts = {
        "seen_unlabelled": int(is_seen.sum()),
        "overlap": is_scored_split * data.overlap,
        "also_in_train": is_scored_split * data.also_in_train,
        "weights_unrecorded": int(not start.is_whole),
    }
    return {name: count for name, count in counts.items() if count}


def _of_files(videos: VideoTable) -> Hashes:
    """For each video, its whole file's hash."""
    files, places = videos.files()
    return files.digest_starts[places]


def _shared_files(data: Dataset, scored: VideoTable) -> Hashes:
    """Those that the dataset's own training spans lie in, which `data.columns.group` can allow."""
    train = data.splits.get("train", scored)
    return _of_files(train)[~np.isin(train.digest_starts, scored.digest_starts)]
