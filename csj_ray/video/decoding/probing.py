"""Looks a file over once, so that later reads can be planned without opening it."""

import hashlib

import numpy as np

from csj_ray.storage import Location
from csj_ray.video.decoding import zero_tail
from csj_ray.video.decoding.container import open_track
from csj_ray.video.decoding.first_frame import described
from csj_ray.video.decoding.reading import BLOCK_BYTES, BlockReader
from csj_ray.video.decoding.structure import is_truncated
from csj_ray.video.decoding.timeline import check_length, timeline_of
from csj_ray.video.folders.probing import probe_folder
from csj_ray.video.records import BrokenVideo, VideoInfo, pack
from csj_ray.video.resampling import frame_times

PROBE_VERSION = 3  # rises whenever `probe` could answer differently for the same bytes

MAX_HOURS = 48
STEADY_SECONDS = 0.5  # how far from even spacing a frame of a steady video may be


def probe(file: Location, *, limit: int | None = None, thorough: bool = False) -> VideoInfo:
    """Of a file or a folder of frames. Raises `BrokenVideo` if it is unusable, and an `OSError` if
    it cannot be read.

    If frames must be decoded to be counted, only the first `limit` are described. With `thorough`,
    all are decoded even if they need not be, which finds more damage.
    """
    if file.is_dir():
        return probe_folder(file)
    source = BlockReader(file)
    if not source.size:
        raise BrokenVideo(file, "empty")
    if is_truncated(source):
        raise BrokenVideo(file, "truncated")
    zeros = zero_tail.zeros_from(source)
    try:
        return _probe_file(source, zeros, limit, thorough)
    except BrokenVideo as error:
        if zeros is not None and error.reason in ("not a video", "undecodable"):
            raise BrokenVideo(file, zero_tail.REASON) from error
        raise


def _probe_file(
    source: BlockReader, zeros: int | None, limit: int | None, thorough: bool
) -> VideoInfo:
    file = source.file
    with open_track(source, None) as track:
        stream, number = track.stream, track.number
        if zeros is not None and zero_tail.is_unfinished(track, zeros):
            raise BrokenVideo(file, zero_tail.REASON)
        check_length(file, len(stream.index_entries))
        fps = float(stream.guessed_rate or stream.average_rate or 25)
        tick = float(stream.time_base or 0)
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        timeline = timeline_of(track, limit, thorough)
    if timeline.is_lost.all() and len(timeline.is_lost) != limit:
        raise BrokenVideo(file, "undecodable")

    frames, stamps = len(timeline.is_lost), b""
    if timeline.stamps is not None:
        stamps = pack(timeline.stamps)
        if frames > 1:
            fps = round((frames - 1) / (int(np.ptp(timeline.stamps)) * tick), 9)
    if frames > fps * MAX_HOURS * 3600:
        raise BrokenVideo(file, f"past the limit of {MAX_HOURS} hours")
    drift = np.abs(frame_times(stamps, frames) - np.arange(frames)).max() / fps

    info = VideoInfo(
        frames=frames,
        fps=fps,
        width=timeline.first.width,
        height=timeline.first.height,
        digest=digest(source),
        file_bytes=source.size,
        pixel_aspect=pixel_aspect,
        steady=bool(drift <= STEADY_SECONDS),
        stamps=stamps,
        starts=b"" if timeline.starts is None else pack(timeline.starts),
        stream=number,
    )
    return described(file, info, timeline.first, timeline.is_lost)


def digest(source: BlockReader) -> str:
    state = hashlib.sha256()
    for offset in range(0, source.size, BLOCK_BYTES):
        state.update(source.read_at(offset, BLOCK_BYTES))
    return state.hexdigest()[:32]
