"""The cache's picture format: JPEG, each frame as coarse as a floor on its PSNR allows."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import simplejpeg
from PIL import Image

from csj_ray.video.records import Frames

MIN_PSNR = 38  # dB, of every frame against the one decoded from the video
CACHE_FORMAT = f"jpeg-{MIN_PSNR}db-v1"
BYTES_PER_PIXEL = 0.35  # a little over what real video takes, to estimate a cache's size

_MAX_ERROR = 255**2 / 10 ** (MIN_PSNR / 10)  # mean squared
# (chroma subsampling, luma step, chroma step), from the quickest to decode to the most exact.
# One step for all frequencies gives the least error for a size. The last rung only rounds.
_LADDER = [("4:2:0", step, step // 2) for step in (14, 12, 10, 8)] + [
    ("4:4:4", step, step) for step in (13, 12, 11, 10, 9, 8, 6, 1)
]
_RETRY_FRAMES = 8  # how often a coarser rung is tried again


def compress(pictures: Iterable[Frames | None]) -> Iterator[bytes]:
    """Neighbouring frames are alike, so each search starts where the last one ended."""
    rung = 0
    for count, picture in enumerate(pictures, 1):
        if picture is None:
            yield b""
            continue
        if count % _RETRY_FRAMES == 0:
            rung = max(0, rung - 2)
        image = Image.fromarray(picture)
        data = _encode(image, *_LADDER[rung])
        while rung < len(_LADDER) - 1 and _error(data, picture) >= _MAX_ERROR:
            rung += 1
            data = _encode(image, *_LADDER[rung])
        yield data


def decompress(data: bytes | memoryview, out: Frames) -> None:
    """Fills `out`, a contiguous (H, W, 3)."""
    simplejpeg.decode_jpeg(data, buffer=out)


def _encode(image: Image.Image, subsampling: str, luma: int, chroma: int) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", subsampling=subsampling, qtables=[[luma] * 64, [chroma] * 64])
    return file.getvalue()


def _error(data: bytes, picture: Frames) -> float:
    difference = np.subtract(simplejpeg.decode_jpeg(data), picture, dtype=np.int32)
    return float(np.square(difference, out=difference).sum() / difference.size)
