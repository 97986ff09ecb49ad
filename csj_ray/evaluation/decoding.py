"""Decodes the frames of rows on threads: each distinct frame once, and only a few at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.evaluation.given import InMemory
from csj_ray.evaluation.threads import map_on_threads
from csj_ray.evaluation.windows import Rows
from csj_ray.sampling.clips import centre_crop, frame_spec
from csj_ray.video import BrokenVideo, frame_size
from csj_ray.video.decoding.decoder import decode
from csj_ray.video.records import Frames, Integers, unpack

FRAMES_IN_A_PIECE = 32
FRAMES_IN_A_STRETCH = 64  # at least, since each opens the file
PIECES_AHEAD = 6  # of a stretch; the reader decodes the rest of a longer one itself
DAMAGED = "damaged frames"  # the one fault after which a video's other frames can be trusted

Piece = dict[str, Any]  # its `rows`, uint8 centre crops as `frames`, and their `stored` numbers
Faults = dict[int, str]  # by the `source` of rows: why frames failed to decode


def decoded(all_rows: Iterable[Rows], clip: ClipConfig, faults: Faults) -> Iterator[Piece]:
    """In order. Frames that fail to decode are missing, and noted in `faults`."""

    def begin(stretch: tuple[Rows, Integers]) -> Iterator[Piece]:
        pieces = _pieces(stretch[0], _frames(*stretch, clip, faults))
        return chain(list(islice(pieces, PIECES_AHEAD)), pieces)

    stretches = ((rows, stored) for rows in all_rows for stored in _stretches(rows))
    return chain.from_iterable(map_on_threads(begin, stretches))


def _stretches(rows: Rows) -> Iterator[Integers]:
    """The wanted frames, cut only at keyframes, so that no decoding is repeated."""
    info, stored = rows.video.info, np.unique(rows.clips)
    keys = np.searchsorted(unpack(info.starts) if info.starts else [0], stored, "right")
    start = 0
    while start < len(stored):
        last = min(start + FRAMES_IN_A_STRETCH, len(stored)) - 1
        stop = int(np.searchsorted(keys, keys[last], "right"))
        yield stored[start:stop]
        start = stop


def _frames(
    rows: Rows, stored: Integers, clip: ClipConfig, faults: Faults
) -> Iterator[tuple[int, Frames]]:
    video, size = rows.video, frame_size(rows.video.info, frame_spec(clip))
    pictures = (
        video.decode(stored, size) if isinstance(video, InMemory) else decode(video, stored, size)
    )
    try:
        for number, picture in zip(stored.tolist(), pictures, strict=True):
            if picture is None:
                faults.setdefault(rows.source, DAMAGED)
            else:
                yield number, centre_crop(picture[None], clip.size)
    except BrokenVideo as error:
        faults[rows.source] = error.reason


def _pieces(rows: Rows, frames: Iterator[tuple[int, Frames]]) -> Iterator[Piece]:
    while some := list(islice(frames, FRAMES_IN_A_PIECE)):
        stored, crops = zip(*some, strict=True)
        yield {"rows": rows, "frames": np.concatenate(crops), "stored": stored}
