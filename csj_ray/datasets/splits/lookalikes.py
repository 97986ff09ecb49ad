"""Finds videos that were re-encoded or resized, by a few tiny frames of each: its look.

Looks are kept beside the index, by the hash of the file's bytes.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from csj_ray.datasets import index
from csj_ray.datasets.names import Integers, positions
from csj_ray.datasets.splits.holdout import joined_rows
from csj_ray.datasets.table import VideoTable
from csj_ray.parallel import Mapper
from csj_ray.storage import Location
from csj_ray.video import BrokenVideo, FrameSpec, Video, load_windows
from csj_ray.video.records import PASSING

VERSION = 1  # raise it whenever looks, or what counts as a match, change
MOMENTS = (0.2, 0.4, 0.6, 0.8)  # of a video's length
BLUR_SECONDS = (-0.12, -0.06, 0.0, 0.06, 0.12)  # averaged, since another rate has other frames
SIDE = 8
LUMA, LOOK_BYTES = len(MOMENTS) * SIDE**2, len(MOMENTS) * SIDE**2 + 32

# Limits on the root mean square difference, in grey levels: a constant, and a share of the motion.
# Different clips of one fixed camera have the same scene, but differ by more than their motion.
SCENE_LIMIT, MOTION_LIMIT, COLOUR_LIMIT = (3.0, 0.2), (0.3, 0.5), (3.0, 0.0)
BRIGHTNESS_LIMIT, SECONDS_LIMIT = 4.0, 0.25
BLANK = 2.0  # a look with less contrast says nothing, so it matches no other
ROWS_AT_ONCE, COLUMNS_AT_ONCE = 512, 8192
MATCHES_KEPT_FROM = 2000  # videos; fewer are compared again in no time

_ABOUT = {"format": str(index.FORMAT)}
_LOOKS = pa.schema({"digest": pa.string(), "look": pa.binary()}, metadata=_ABOUT)
_MATCHES = pa.schema({"first": pa.int64()}, metadata=_ABOUT)

Floats = NDArray[np.float32]


def lookalikes(videos: VideoTable, cache: Location, mapper: Mapper) -> Integers:
    """For each video, a number that only its copies share."""
    folder = cache / f"looks-{VERSION}" / index.root_key(videos.root)
    digests = videos.frames_keys
    name = videos.digest_starts.tobytes() + videos.variants.encode()
    kept = folder / "matches" / hashlib.sha256(name).hexdigest()[:24]
    if len(found := index.load_parts(kept, _MATCHES)[1]) == len(videos):
        return np.asarray(found["first"])
    looks = _stored_looks(videos, folder, mapper)
    rows = positions(digests, looks["digest"])
    blank = pa.scalar(bytes(LOOK_BYTES), pa.binary())
    chosen = looks["look"].take(pa.array(rows, mask=rows < 0)).fill_null(blank)
    flat = np.frombuffer(b"".join(chosen.to_pylist()), np.uint8).reshape(-1, LOOK_BYTES)
    firsts = matching(flat, videos.rows["frames"].to_numpy() / videos.rows["fps"].to_numpy())
    if len(videos) >= MATCHES_KEPT_FROM and (rows >= 0).all():
        with suppress(PermissionError):
            kept.delete()
            index.save_part(kept, pa.table([firsts], schema=_MATCHES))
    return firsts


def look(video: Video) -> bytes:
    """The brightness of 8 x 8 cells at each moment, and the mean colour of 4 x 4."""
    info = video.info
    wanted = np.add.outer(np.multiply(MOMENTS, info.frames), np.multiply(BLUR_SECONDS, info.fps))
    spec = FrameSpec(4 * SIDE, 4 * SIDE, fps=None)
    frames, places = load_windows(video, spec, wanted.clip(0).astype(np.int64))
    cells = frames[places].reshape(*wanted.shape, SIDE, 4, SIDE, 4, 3).mean((1, 3, 5))
    luma = cells @ (0.299, 0.587, 0.114)
    chroma = (cells[..., ::2] - luma[..., None]).reshape(-1, 4, 2, 4, 2, 2).mean((0, 2, 4))
    return np.append(luma, chroma / 2 + 128).round().astype(np.uint8).tobytes()


def matching(looks: NDArray[np.uint8], seconds: NDArray[np.float64]) -> Integers:
    """Numbers the sets of (N, LOOK_BYTES) looks that match, directly or through others."""
    brightness = looks[:, :LUMA].mean(1, np.float32)
    order = np.flatnonzero(np.ptp(looks[:, :LUMA], axis=1) > 2 * BLANK)
    order = order[np.argsort(brightness[order])]
    brightness, pairs = brightness[order], [np.empty((2, 0), np.int64)]
    for start in range(0, len(order), ROWS_AT_ONCE):
        rows = order[start : start + ROWS_AT_ONCE]
        stop = np.searchsorted(brightness, brightness[start + len(rows) - 1] + BRIGHTNESS_LIMIT)
        for first in range(start, stop, COLUMNS_AT_ONCE):
            columns = order[first : min(first + COLUMNS_AT_ONCE, stop)]
            pairs.append(_matches(looks, seconds, rows, columns))
    return joined_rows(len(looks), *np.hstack(pairs))


def _matches(
    looks: NDArray[np.uint8], seconds: NDArray[np.float64], rows: Integers, columns: Integers
) -> Integers:
    """(2, N): pairs of rows, as few as tie all those that match."""
    ours, theirs = _parts(looks[rows]), _parts(looks[columns])
    motion = [np.sqrt(np.square(parts[1]).mean(1)) for parts in (ours, theirs)]
    constant, share = SCENE_LIMIT  # nearly every pair ends here
    near = (
        _squared_distances(ours[0], theirs[0]) <= np.square(constant + share * motion[0])[:, None]
    )
    some = np.flatnonzero(near.any(0))
    columns, least = columns[some], np.minimum.outer(motion[0], motion[1][some])
    near = np.abs(np.subtract.outer(seconds[rows], seconds[columns])) <= SECONDS_LIMIT
    limits = (SCENE_LIMIT, MOTION_LIMIT, COLOUR_LIMIT)
    for one, other, (constant, share) in zip(ours, theirs, limits, strict=True):
        near &= _squared_distances(one, other[some]) <= np.square(constant + share * least)
    down, across = np.nonzero(near)
    both = np.append(rows, columns)
    sets = joined_rows(len(both), down, across + len(rows))
    pairs = np.stack([both, both[np.unique(sets, return_index=True)[1]][sets]])
    return pairs[:, pairs[0] != pairs[1]]


def _parts(looks: NDArray[np.uint8]) -> tuple[Floats, Floats, Floats]:
    """The scene, what moves in it, and its colour, each about zero."""
    centred = looks.astype(np.float32) - 128
    luma = centred[:, :LUMA].reshape(len(looks), len(MOMENTS), -1)
    scene = luma.mean(1)
    return scene, (luma - scene[:, None]).reshape(len(looks), -1), 2 * centred[:, LUMA:]


def _squared_distances(ours: Floats, theirs: Floats) -> Floats:
    """Means over the columns."""
    squares: Floats = ours @ theirs.T
    squares *= -2 / ours.shape[1]
    squares += np.square(ours).mean(1)[:, None]
    squares += np.square(theirs).mean(1)
    return squares


def _stored_looks(videos: VideoTable, folder: Location, mapper: Mapper) -> pa.Table:
    parts, looks = index.load_parts(folder, _LOOKS)
    digests = videos.frames_keys
    is_first = positions(digests, digests) == np.arange(len(videos))
    lacking = np.flatnonzero(is_first & (positions(digests, looks["digest"]) < 0))
    if len(lacking):
        found = mapper(_look_at_all, _groups(videos, lacking))
        save = partial(index.save_as_they_come, folder, parts, "Looking for copies")
        looks = pa.concat_tables([looks, *save(found, len(lacking))])
    index.merge_parts(folder, parts, lambda: looks)
    return looks


def _groups(videos: VideoTable, rows: Integers) -> Iterator[list[Video]]:
    size = index.group_size(len(rows))
    return (videos.videos(rows[first : first + size]) for first in range(0, len(rows), size))


def _look_at_all(videos: list[Video]) -> pa.Table:
    rows: list[dict[str, str | bytes | None]] = []
    for video in videos:
        try:
            rows.append({"digest": video.info.frames_key, "look": look(video)})
        except BrokenVideo as error:
            if error.reason not in PASSING:
                rows.append({"digest": video.info.frames_key, "look": None})
    return pa.Table.from_pylist(rows, _LOOKS)
