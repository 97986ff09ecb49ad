"""In a list without a header, only the videos can tell counts of frames from labels."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from csj_ray.datasets.names import Integers
from csj_ray.errors import UserError

MOST_RATE_RATIO = 6  # between a video's frames and those that a toolkit extracted from it
COUNT_TOLERANCE = 0.15  # the share by which such a count may differ from what the others imply
SHORTEST_INEXACT = 16  # frames; for a shorter video, a near miss says nothing


def are_counts_of(numbers: NDArray[np.float64], frames: Integers) -> bool:
    """Whether most are these lengths. Tools differ by a frame or two in what they extract."""
    fits = np.abs(numbers - frames) <= 2 * (frames >= SHORTEST_INEXACT)
    return bool(2 * fits.sum() > len(fits))


def check_counts(entries: pa.Table, files: pa.Table) -> None:
    """Of the entries that a list without a header gave, and the file of each."""
    if "frames" in entries.column_names:
        _check_frames(entries, files)
    elif "bare_number" in entries.column_names:
        numbers, frames = entries["bare_number"].to_numpy(), files["frames"].to_numpy()
        if are_counts_of(numbers, frames) and len(np.unique(numbers)) > 2:
            raise UserError(
                f"The number after each path in the list, such as that of '{files['path'][0]}', "
                "seems to count its frames, and so to be no label; set data.columns.label=folder, "
                "or add a header that names the columns."
            )


def _check_frames(entries: pa.Table, files: pa.Table) -> None:
    """Counts may be of frames at another rate. Those that follow no one rate are something else."""
    counts, frames = entries["frames"].to_numpy(), files["frames"].to_numpy()
    if not (is_given := counts > 0).any():
        return
    is_far = np.ones(len(counts), bool)
    # Every nth frame, so many a second, or so many of each video.
    for lengths in (frames, frames / files["fps"].to_numpy(), np.ones(len(counts))):
        expected = lengths * np.quantile((counts / lengths)[is_given], 0.5, method="lower")
        is_off = np.abs(counts - expected) > 2 + COUNT_TOLERANCE * expected
        is_far = min(is_far, is_off, key=np.count_nonzero)
    is_far |= (counts < frames / MOST_RATE_RATIO) | (counts > frames * MOST_RATE_RATIO)
    is_far &= is_given
    if 2 * is_far.sum() > len(is_far):
        row = int(is_far.argmax())
        raise UserError(
            f"{entries['list'][row]} is read as PATH FRAMES LABEL, but gives "
            f"{entries['frames'][row]} frames for '{files['path'][row]}', which has "
            f"{files['frames'][row]}; add a header that names its columns, or set "
            "data.multilabel=true if both numbers are labels."
        )
