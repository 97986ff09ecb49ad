"""Pairs a folder of predictions with a folder of ground truth."""

import re
from collections.abc import Iterator, Sequence

from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import Runs, read_runs

_NOT_LABELS = re.compile(r"^\.|^(Thumbs\.db|desktop\.ini)$|\.(npy|png|jpg|json)$", re.IGNORECASE)


def predicted_videos(predictions: Location) -> list[str]:
    return list(_by_name(predictions))


def paired_files(
    predictions: Location, truths: Location, names: Sequence[str], max_mismatch: int
) -> Iterator[tuple[Runs, Runs]]:
    """The prediction and the truth of each named video."""
    ours, theirs = _by_name(predictions), _by_name(truths)
    predicted_labels, true_labels = set[str](), set[str]()
    for name in names:
        for files, folder in ((ours, predictions), (theirs, truths)):
            if name not in files:
                raise UserError(f"{folder} has no file for the video '{name}'; add it.")
        predicted, true = read_runs(ours[name]), read_runs(theirs[name])
        if abs(predicted.frames - true.frames) > max_mismatch:
            raise UserError(
                f"{ours[name]} labels {predicted.frames:,} frames, but {theirs[name]} has "
                f"{true.frames:,}; predict at the ground truth's rate, or raise --max-mismatch."
            )
        predicted_labels.update(predicted.labels)
        true_labels.update(true.labels)
        yield predicted.fitted(true.frames), true
    if predicted_labels.isdisjoint(true_labels):
        raise UserError(
            f"The predictions have labels such as {min(predicted_labels)!r} and the ground truth "
            f"such as {min(true_labels)!r}, with none in common; write both with the same names."
        )


def _by_name(folder: Location) -> dict[str, Location]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; give one with a file of labels for each video.")
    files: dict[str, Location] = {}
    for file in folder.children():
        if not _NOT_LABELS.search(file.name) and not file.is_dir():
            name = re.sub(r"\.(?i:txt)$", "", file.name)
            if files.setdefault(name, file) != file:
                raise UserError(f"Both {files[name]} and {file} label '{name}'; remove one.")
    if not files:
        raise UserError(f"{folder} holds no files of labels; give the folder that does.")
    return files
