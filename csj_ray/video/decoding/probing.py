"""Looks a file over once, so that later reads can be planned without opening it."""

import hashlib

import numpy as np

from csj_ray.storage import Location
from csj_ray.video.decoding.container import open_track
from csj_ray.video.decoding.pixels import orientation_of
from csj_ray.video.decoding.reading import BLOCK_BYTES, BlockReader
from csj_ray.video.decoding.structure import is_truncated
from csj_ray.video.decoding.timeline import check_length, from_decoding, from_packets
from csj_ray.video.records import TRANSPOSE, BrokenVideo, VideoInfo, pack
from csj_ray.video.resampling import frame_times

PROBE_VERSION = 2  # rises whenever `probe` could answer differently for the same bytes

MAX_HOURS = 48
MAX_ASPECT = 32  # the long side over the short one
STEADY_SECONDS = 0.5  # how far from even spacing a frame of a steady video may be


def probe(file: Location, *, limit: int | None = None) -> VideoInfo:
    """Raises `BrokenVideo` if the file is unusable, and an `OSError` if it cannot be read.

    If frames must be decoded to be counted, only the first `limit` are described.
    """
    source = BlockReader(file)
    if not source.size:
        raise BrokenVideo(file, "empty")
    if is_truncated(source):
        raise BrokenVideo(file, "truncated")
    with open_track(source) as track:
        stream = track.stream
        check_length(source, len(stream.index_entries))
        fps = float(stream.guessed_rate or stream.average_rate or 25)
        tick = float(stream.time_base or 0)
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        timeline = from_packets(track)
    timeline = timeline or from_decoding(source, limit)

    frames, stamps = timeline.frames, b""
    if timeline.stamps is not None:
        stamps = pack(timeline.stamps)
        if frames > 1:
            fps = round((frames - 1) / (int(np.ptp(timeline.stamps)) * tick), 9)
    if frames > fps * MAX_HOURS * 3600:
        raise BrokenVideo(file, f"past the limit of {MAX_HOURS} hours")
    drift = np.abs(frame_times(stamps, frames) - np.arange(frames)).max() / fps

    width, height = timeline.first.width, timeline.first.height
    if not 1 / MAX_ASPECT <= width * pixel_aspect / height <= MAX_ASPECT:
        raise BrokenVideo(file, f"its shape is past the limit of {MAX_ASPECT} to 1")
    orientation = orientation_of(timeline.first)
    if orientation & TRANSPOSE:
        width, height, pixel_aspect = height, width, 1 / pixel_aspect
    return VideoInfo(
        frames=frames,
        fps=fps,
        width=width,
        height=height,
        digest=digest(source),
        file_bytes=source.size,
        pixel_aspect=pixel_aspect,
        orientation=orientation,
        steady=bool(drift <= STEADY_SECONDS),
        stamps=stamps,
        starts=b"" if timeline.starts is None else pack(timeline.starts),
    )


def digest(source: BlockReader) -> str:
    state = hashlib.sha256()
    for offset in range(0, source.size, BLOCK_BYTES):
        state.update(source.read_at(offset, BLOCK_BYTES))
    return state.hexdigest()[:32]
