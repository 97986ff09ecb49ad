"""MS-TCN's features/NAME.npy: an array of (channels, frames) for each video."""

import hashlib
import io
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.storage import Location, check_format

FORMAT_VERSION = 1  # of the stored index
FILES_IN_A_TASK = 16

Features = NDArray[np.float32]  # (frames, channels)


def read_features(file: Location, frames_axis: int = 1) -> Features:
    return np.moveaxis(_read_array(file, file.read_bytes()), frames_axis, 0)


def write_features(file: Location, features: Features) -> None:
    buffer = io.BytesIO()
    np.save(buffer, features.T)
    file.write_bytes(buffer.getvalue())


def index_features(
    folder: Location, frames: Mapping[str, int], cache: Location, mapper: Mapper
) -> dict[str, dict[str, Any]]:
    """`digest`, `mtime`, `frames`, `channels` and `frames_axis` of the named files that exist.

    `frames` is how long each is expected to be. A file is read again only when it has changed.
    """
    stamps = {path: [size, mtime] for path, size, mtime in folder.walk() if size >= 0}
    paths = [path for name in frames if (path := f"{name}.npy") in stamps]
    index = cache / "features" / f"{hashlib.sha256(str(folder).encode()).hexdigest()[:24]}.json"
    known: dict[str, Any] = {}
    with suppress(FileNotFoundError, ValueError):  # a damaged index is made again
        stored = index.read_json()
        check_format(stored["format_version"], FORMAT_VERSION, index)
        known = stored["files"]
    if stale := [path for path in paths if known.get(path, {}).get("stamp") != stamps[path]]:
        groups = (stale[at : at + FILES_IN_A_TASK] for at in range(0, len(stale), FILES_IN_A_TASK))
        for found in mapper(partial(_describe, folder), groups):
            known |= {path: about | {"stamp": stamps[path]} for path, about in found.items()}
        index.write_json({"format_version": FORMAT_VERSION, "files": known})
    files = {path.removesuffix(".npy"): known[path] for path in paths}
    axis = _frames_axis(folder, {name: about["shape"] for name, about in files.items()}, frames)
    return {
        name: {
            "digest": about["digest"],
            "mtime": about["stamp"][1],
            "frames": about["shape"][axis],
            "channels": about["shape"][1 - axis],
            "frames_axis": axis,
        }
        for name, about in files.items()
    }


def _frames_axis(
    folder: Location, shapes: Mapping[str, list[int]], frames: Mapping[str, int]
) -> int:
    """Some people save (frames, channels). The labels' lengths tell which it is."""
    axis = min((1, 0), key=lambda a: sum(abs(s[a] - frames[name]) for name, s in shapes.items()))
    by_width = {shape[1 - axis]: name for name, shape in shapes.items()}
    if len(by_width) > 1:
        one, other, *_ = by_width.values()
        raise UserError(
            f"In {folder}, {one}.npy is {shapes[one]} but {other}.npy is {shapes[other]}; save "
            "each as (channels, frames), with a frame for each label."
        )
    return axis


def _describe(folder: Location, paths: list[str]) -> dict[str, dict[str, Any]]:
    found = {}
    for path in paths:
        data = (folder / path).read_bytes()
        array = _read_array(folder / path, data)
        if not np.isfinite(array).all():
            raise UserError(f"{folder / path} holds values that are not finite; extract it again.")
        found[path] = {"digest": hashlib.sha256(data).hexdigest(), "shape": list(array.shape)}
    return found


def _read_array(file: Location, data: bytes) -> Features:
    try:
        array = np.lib.format.read_array(io.BytesIO(data))
    except ValueError as error:
        raise UserError(f"{file} is not a whole .npy file ({error}); replace it.") from error
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiu":
        raise UserError(
            f"{file} holds {array.dtype} of shape {list(array.shape)}; save numbers of shape "
            "(channels, frames)."
        )
    return array.astype(np.float32, copy=False)
