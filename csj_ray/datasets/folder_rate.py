"""Pictures have no rate of their own, so folders of frames take the one in the settings."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import DataConfig
from csj_ray.datasets.listing import Listing
from csj_ray.errors import UserError
from csj_ray.video.folders.probing import FPS


def at_folder_rate(index: pa.Table, data: DataConfig) -> pa.Table:
    if data.folder_fps in (None, FPS):
        return index
    is_folder = pc.not_equal(index["pattern"], "")
    # Another rate gives other resampled frames, which caches and results must tell apart.
    variants = pc.binary_join_element_wise(index["variant"], f"{data.folder_fps}fps", "-")
    for name, value in (("fps", data.folder_fps), ("variant", variants)):
        column = pc.if_else(is_folder, value, index[name])
        index = index.set_column(index.column_names.index(name), name, column)
    return index


def rate_notes(listing: Listing, data: DataConfig) -> Iterator[str]:
    if listing.frames:
        rate = data.folder_fps or FPS
        yield f"folders of frames, taken at {rate:g} fps (data.folder_fps): {len(listing.frames):,}"
    elif data.folder_fps:
        raise UserError(f"{listing.root} has no folders of frames; leave out data.folder_fps.")


def require_rate(files: pa.Table, entries: pa.Table, data: DataConfig) -> None:
    """Seconds would label the wrong frames at any rate but the true one."""
    in_seconds = ~np.isnan(entries["start"].to_numpy()) & ~entries["in_frames"].to_numpy()
    rows = np.flatnonzero(in_seconds & (files["pattern"].to_numpy() != ""))
    if len(rows) and data.folder_fps is None:
        raise UserError(
            f"{entries['where'][rows[0]]}: the span is in seconds, but '{files['path'][rows[0]]}' "
            "is a folder of frames; set data.folder_fps to the rate at which they were extracted."
        )
