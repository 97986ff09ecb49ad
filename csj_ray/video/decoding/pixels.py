"""Decoded frames as arrays."""

import threading
import zlib
from typing import Any, cast

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from csj_ray.video.decoding import hdr
from csj_ray.video.records import FLIP_COLUMNS, FLIP_ROWS, TRANSPOSE, Frames, VideoInfo

# Colour matrices, by their numbers in H.273.
_UNSPECIFIED, _BT2020 = 2, 9
_CONVERTIBLE = (0, 1, _UNSPECIFIED, 4, 5, 6, 7, _BT2020)
_NEAREST = {10: _BT2020}


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.scaler = VideoReformatter()  # keeps its filters for as long as the sizes stay


_local = _PerThread()


def upright_rgb(frame: av.VideoFrame, size: tuple[int, int], info: VideoInfo) -> Frames:
    """(height, width, 3) as in `size`, scaled bilinearly with antialiasing."""
    orientation = info.orientation
    height, width = size[::-1] if orientation & TRANSPOSE else size
    _name_a_known_matrix(frame)
    if frame.color_trc in hdr.TRANSFERS:
        pixels = hdr.tone_mapped(_signal(frame, height, width), frame, info.peak_nits)
    else:
        pixels = _rgb(frame, height, width)
    if orientation & TRANSPOSE:
        pixels = pixels.swapaxes(0, 1)
    if orientation & FLIP_ROWS:
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation & FLIP_COLUMNS else pixels


def orientation_of(frame: av.VideoFrame) -> int:
    """The quarter turns and mirrorings nearest to the frame's display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 0
    a, b, _, c, d = np.frombuffer(cast(bytes, matrix), np.int32)[
        :5
    ].tolist()  # (x, y) -> (ax + cy, bx + dy)
    if abs(b) > abs(a):
        return TRANSPOSE | FLIP_ROWS * int(b < 0) | FLIP_COLUMNS * int(c < 0)
    return FLIP_ROWS * int(d < 0) | FLIP_COLUMNS * int(a < 0)


def checksum(frame: av.VideoFrame) -> int:
    planes = frame.planes
    if frame.format.name != "yuv420p" or planes[0].line_size < 0:
        _name_a_known_matrix(frame)
        return zlib.crc32(_rgb(frame, frame.height, frame.width).tobytes())
    return zlib.crc32(b"".join(_view(plane).tobytes() for plane in planes))


def has_rare_matrix(frame: av.VideoFrame) -> bool:
    return frame.colorspace not in _CONVERTIBLE


def _name_a_known_matrix(frame: av.VideoFrame) -> None:
    """The scaler refuses rare ones, which are mostly wrong tags. FFmpeg 5 reads them thus."""
    if has_rare_matrix(frame):
        frame.colorspace = _NEAREST.get(frame.colorspace, _UNSPECIFIED)


def _signal(frame: av.VideoFrame, height: int, width: int) -> NDArray[np.uint16]:
    """RGB as (3, height, width), with all the bits that the frame has."""
    green, blue, red = _local.scaler.reformat(frame, width, height, "gbrp16le", threads=1).planes
    return np.stack([_view(plane, np.uint16) for plane in (red, green, blue)])


def _rgb(frame: av.VideoFrame, height: int, width: int) -> Frames:
    scale = _local.scaler.reformat
    shrinks = width < frame.width and height < frame.height
    if not (shrinks and width % 2 and frame.format.name == "yuv420p"):
        return np.asarray(scale(frame, width, height, "rgb24", threads=1).to_ndarray(), np.uint8)
    # Twice as quick: for an odd width, FFmpeg vectorises only planar output.
    pixels = np.empty((height, width, 3), np.uint8)
    planes = scale(frame, width, height, "gbrp", threads=1).planes
    for channel, plane in zip((1, 2, 0), planes, strict=True):
        pixels[..., channel] = _view(plane)
    return pixels


def _view(plane: VideoPlane, kind: type[np.generic] = np.uint8) -> NDArray[Any]:
    """A plane without the padding at the end of its rows."""
    shape, strides = (plane.height, plane.width), (plane.line_size, np.dtype(kind).itemsize)
    return np.ndarray(shape, kind, cast(bytes, plane), 0, strides)
