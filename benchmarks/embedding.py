"""`csj embed` beside a plain script. Both are timed from start-up, with nothing indexed.

BENCH_MINUTES shortens the recording of an hour, BENCH_VIDEOS takes only so many of a folder, and
BENCH_ROUNDS says how often each side runs.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import av
import numpy as np
import pyarrow.parquet as pq

from benchmarks import peers
from benchmarks.command import csj, write_classifier
from benchmarks.originals import counted, originals
from benchmarks.timing import Row, compare, medians, seconds_of
from csj_ray.config.network import ClipConfig
from csj_ray.evaluation.inputs import open_video
from csj_ray.evaluation.sources import find_file
from csj_ray.evaluation.windows import Timeline

DINO = "facebook/dinov2-small"
LEAST_COSINE = 0.99  # between the two sides' features, whose scalers differ
MINUTES, VIDEOS, ROUNDS = (
    int(os.environ.get(f"BENCH_{name}", usual))
    for name, usual in {"MINUTES": 60, "VIDEOS": 1000, "ROUNDS": 3}.items()
)

Files = tuple[list[str], list[tuple[str, int]]]  # the paths, and each with its number of frames


def write_recording(data: Path, file: Path, minutes: float) -> Path:
    """An untouched 720p clip of Kinetics, over and over."""
    table = originals(data, "kinetics400")
    video = next(each for each in table.videos(range(len(table))) if each.info.height == 720)
    with av.open(video.file.path) as source, av.open(str(file), "w") as output:
        stream = output.add_stream_from_template(theirs := source.streams.video[0])
        packets = [packet for packet in source.demux(theirs) if packet.size]
        length = max(p.pts + p.duration for p in packets) - min(p.pts for p in packets)
        for turn in range(round(60 * minutes / (length * theirs.time_base))):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts = packet.pts + turn * length, packet.dts + turn * length
                copy.stream, copy.time_base = stream, packet.time_base
                copy.is_keyframe, copy.duration = packet.is_keyframe, packet.duration
                output.mux(copy)
    return file


def _ours(*words: object) -> Any:
    with TemporaryDirectory() as scratch, mock.patch.dict(os.environ, CSJ_CACHE=scratch):
        csj("embed", *words, "-o", file := Path(scratch, "rows.parquet"))
        return np.stack(pq.read_table(file)["features"].to_numpy())


def _plain(function: str, **arguments: Any) -> Any:
    with peers.started() as peer:
        return np.array(peer(f"plain_embedding:{function}", **arguments))


def _race(ours: Callable[[], Any], **baselines: Callable[[], Any]) -> dict[str, Row]:
    found = {}

    def timed(name: str, run: Callable[[], Any]) -> float:
        return seconds_of(lambda: found.update({name: run()}))

    rivals = {"ours": ours, **baselines}
    seconds = medians({name: partial(timed, name, run) for name, run in rivals.items()}, ROUNDS)
    units = {
        name: each / np.linalg.norm(each, axis=1, keepdims=True) for name, each in found.items()
    }
    for name in baselines:
        cosine = np.vecdot(units["ours"], units[name]).min()
        assert cosine > LEAST_COSINE, f"{name} gives other features: cosine {cosine}"
    return {name: compare(seconds["ours"], seconds[name]) for name in baselines}


def _videos(data: Path, dataset: str) -> Files:
    videos = counted(originals(data, dataset))
    videos = videos[:: -(-len(videos) // VIDEOS)]
    return [path for path, _ in videos], videos


def _copied(videos: list[tuple[str, int]], times: int, folder: Path) -> Files:
    """Neither side notices that two files are alike."""
    copies = [
        (str(Path(path).copy(folder / f"{number}-{Path(path).name}")), frames)
        for number, (path, frames) in enumerate(times * videos)
    ]
    return [path for path, _ in copies], copies


def measure(data: Path) -> dict[str, Row]:
    """Seconds for a dataset's files, with R2D3D-18 in fp32."""
    rows = {}
    with TemporaryDirectory() as scratch:
        encoder = str(write_classifier("R2D3D-18", Path(scratch)))
        sets = {name: _videos(data, name) for name in ("ucf101", "kinetics400")}
        sets["kinetics400_x10"] = _copied(sets["kinetics400"][1], 10, Path(scratch))
        for name, (paths, videos) in sets.items():
            plain = partial(_plain, "embed", encoder=encoder, videos=videos)
            rows |= _race(partial(_ours, encoder, *paths), **{f"embed_{name}": plain})
    return rows


def measure_windows(data: Path) -> dict[str, Row]:
    """Seconds for a recording of 720p, with a window every second."""
    with TemporaryDirectory() as scratch:
        encoder = str(write_classifier("R2D3D-18", Path(scratch)))
        path = str(write_recording(data, Path(scratch, "long.mp4"), MINUTES))
        windows = Timeline(open_video(path), ClipConfig()).windows(0, 1.0, 1)
        starts = [int(start) for rows in windows for start in rows.clips[rows.members[:, 0], 0]]
        plain = partial(_plain, "embed_windows", encoder=encoder, path=path, starts=starts)
        return _race(partial(_ours, encoder, path, "--every", 1), embed_windows=plain)


def measure_published(data: Path) -> dict[str, Row]:
    """Seconds for UCF101's files with DINOv2-small, which is downloaded and converted before."""
    paths, videos = _videos(data, "ucf101")
    plain = partial(_plain, "embed_frames", model=DINO, videos=videos)
    return _race(
        partial(_ours, find_file(f"hf:{DINO}"), *paths),
        embed_dinov2=partial(plain, shares=False),
        embed_dinov2_sharing=partial(plain, shares=True),
    )
