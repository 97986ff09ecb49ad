"""Ten-crop testing beside a version that decodes for each crop, and retrieval's memory."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from benchmarks.originals import originals
from benchmarks.timing import Row, compare, median_seconds
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.retrieval import nearest
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.clips import covering_windows, crop_corners, frame_spec
from csj_ray.video import Video, load_frames


@torch.no_grad()
def _crop_by_crop(encoder: Encoder, videos: list[Video]) -> None:
    """Our own decoder and network, with all of a crop's windows from one decode."""
    clip = encoder.clip
    for video in videos:
        windows = covering_windows(video, clip)
        for crop in range(10):
            frames = load_frames(video, frame_spec(clip), windows.ravel())
            top, left = crop_corners(*frames.shape[1:3], clip.size)[crop % 5]
            clips = torch.from_numpy(frames[:, top : top + clip.size, left : left + clip.size])
            encoder((clips.flip(2) if crop >= 5 else clips).unflatten(0, windows.shape))


def _at_once(encoder: Encoder, videos: list[Video]) -> None:
    list(encoder.encode_videos(enumerate(videos), Views(None, 10)))


def measure(data: Path) -> dict[str, Row]:
    """Seconds a video, with a small network, so that decoding matters as it does beside a GPU."""
    encoder, rows = (
        Encoder(R2D3D(ModelConfig(10, 16)), ClipConfig(size=56, short_side=64)).eval(),
        {},
    )
    for name in ("ucf101", "kinetics400"):
        table = originals(data, name)
        videos = table.videos(range(0, len(table), len(table) // 3))
        rivals = {
            "ours": partial(_at_once, encoder, videos),
            "baseline": partial(_crop_by_crop, encoder, videos),
        }
        seconds = median_seconds(rivals, rounds=1)
        rows[f"ten_crop_{name}"] = compare(*(seconds[rival] / len(videos) for rival in rivals))
    return rows


def large_retrieval() -> dict[str, float]:
    rng = np.random.default_rng(0)
    queries, gallery = (rng.standard_normal((n, 512), np.float32) for n in (10_000, 250_000))
    start = time.perf_counter()
    nearest(queries, gallery, 50)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"seconds": time.perf_counter() - start, "peak_gb": peak}


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        print("10,000 x 250,000 retrieval:", fresh.submit(large_retrieval).result())
