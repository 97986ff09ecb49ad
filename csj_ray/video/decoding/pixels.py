"""Decoded frames as arrays."""

import threading
import zlib
from typing import cast

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter

from csj_ray.video.records import FLIP_COLUMNS, FLIP_ROWS, TRANSPOSE, Frames


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.scaler = VideoReformatter()  # keeps its filters for as long as the sizes stay


_local = _PerThread()


def upright_rgb(frame: av.VideoFrame, size: tuple[int, int], orientation: int) -> Frames:
    """(height, width, 3) as in `size`, scaled bilinearly with antialiasing."""
    if orientation & TRANSPOSE:
        pixels = _rgb(frame, size[1], size[0]).swapaxes(0, 1)
    else:
        pixels = _rgb(frame, *size)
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
        return zlib.crc32(_rgb(frame, frame.height, frame.width).tobytes())
    return zlib.crc32(b"".join(_view(plane).tobytes() for plane in planes))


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


def _view(plane: VideoPlane) -> Frames:
    """An 8-bit plane without the padding at the end of its rows."""
    shape, strides = (plane.height, plane.width), (plane.line_size, 1)
    return np.ndarray(shape, np.uint8, cast(bytes, plane), 0, strides)
