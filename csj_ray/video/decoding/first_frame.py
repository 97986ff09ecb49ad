"""What a video's first frame says of its shape and its colours."""

from dataclasses import replace

import av
import numpy as np

from csj_ray.storage import Location
from csj_ray.video.decoding.container import check_size
from csj_ray.video.decoding.hdr import peak_nits
from csj_ray.video.decoding.pixels import has_rare_matrix, orientation_of, upright_rgb
from csj_ray.video.records import DAMAGED_MARK, TRANSPOSE, BrokenVideo, Mask, VideoInfo, pack

MAX_ASPECT = 32  # the long side over the short one


def described(file: Location, info: VideoInfo, first: av.VideoFrame, is_lost: Mask) -> VideoInfo:
    """Completes the `info` of the frames as stored, and makes sure that they can be shown."""
    width, height, pixel_aspect = info.width, info.height, info.pixel_aspect
    check_size(file, width, height)
    if not 1 / MAX_ASPECT <= width * pixel_aspect / height <= MAX_ASPECT:
        raise BrokenVideo(file, f"its shape is past the limit of {MAX_ASPECT} to 1")
    orientation, peak = orientation_of(first), peak_nits(first)
    if orientation & TRANSPOSE:
        width, height, pixel_aspect = height, width, 1 / pixel_aspect
    marks = {
        f"-stream{info.stream}": info.stream,
        "-hdr": peak,
        "-matrix": has_rare_matrix(first),
        DAMAGED_MARK: is_lost.any(),
    }
    info = replace(
        info,
        width=width,
        height=height,
        pixel_aspect=pixel_aspect,
        orientation=orientation,
        peak_nits=peak,
        damaged=pack(np.flatnonzero(is_lost)) if is_lost.any() else b"",
        variant="".join(mark for mark, applies in marks.items() if applies),
    )
    try:
        upright_rgb(first, (height // 4 + 1, width // 4 + 1), info)
    except av.FFmpegError as error:
        raise BrokenVideo(file, "unsupported colour format") from error
    return info
