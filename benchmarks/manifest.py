"""Time and peak memory to the first batch on a warm index, at Kinetics' size.

    python -m benchmarks.manifest [--videos N ...] [--folder DIR]

The dataset is synthetic: Kinetics' CSV and class folders, filled with hard links to one clip.
"""

import argparse
import hashlib
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np

from csj_ray.config.data import DataConfig
from csj_ray.config.network import ClipConfig
from csj_ray.config.training import Schedule
from csj_ray.datasets import index, open_dataset, toy
from csj_ray.datasets.splits import lookalikes
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.sampling.plan import Plan
from csj_ray.sampling.stream import SampleStream
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import Location
from csj_ray.video import probe

CLASSES = 400


def build(folder: Path, videos: int) -> None:
    """Writes `folder`/data and its index in `folder`/cache, unless they are there already."""
    if (folder / "built").exists():
        return
    rng = np.random.default_rng(0)
    clip = toy.encode(toy.draw_motion(toy.Scene.random(rng), "Up", 300, rng))
    for label in range(CLASSES):
        (folder / f"data/train/class {label}").mkdir(parents=True)
        (folder / f"{label}.mp4").write_bytes(clip)  # a file can have only so many links
    with (folder / "data/train.csv").open("w") as csv:
        csv.write("label,youtube_id,time_start,time_end,split\n")
        for number in range(videos):
            label, name = number % CLASSES, _hash(str(number))[:11]
            csv.write(f"class {label},{name},10,20,train\n")
            link = f"{folder}/data/train/class {label}/{name}_000010_000020.mp4"
            os.link(f"{folder}/{label}.mp4", link)
    # Probing millions of links would take hours. Each is given a digest and a look of its own.
    info = probe(Location.of(folder / "0.mp4"))
    with (
        patch.object(index, "probe", lambda file: replace(info, digest=_hash(file.name))),
        patch.object(lookalikes, "look", lambda video: _look(rng)),
    ):
        open_dataset(DataConfig(str(folder / "data")), Location.of(folder / "cache"))
    (folder / "built").touch()


def measure(folder: Path) -> dict[str, float]:
    """Call it in a fresh process, whose peak memory is then this job's."""
    start = time.perf_counter()
    dataset = open_dataset(DataConfig(str(folder / "data")), Location.of(folder / "cache"))
    videos = dataset.videos("train")
    opened = time.perf_counter()
    assert videos.fingerprint
    hashed = time.perf_counter()
    clip, plan = ClipConfig(size=32, short_side=36), Plan(0, len(videos), Schedule())
    stream = SampleStream(
        VideoSet(videos), plan, partial(jigsaw_sample, clip, CsjConfig()), 8, print
    )
    next(stream.samples(range(plan.steps), plan.slots(0, 32), map))
    return {
        "open, s": opened - start,
        "fingerprint, s": hashed - opened,
        "plan and first batch, s": time.perf_counter() - hashed,
        "peak, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000,
    }


def _look(rng: np.random.Generator) -> bytes:
    darkest = rng.integers(20, 120)  # videos are compared only with those about as bright
    return rng.integers(darkest, darkest + 100, lookalikes.LOOK_BYTES, np.uint8).tobytes()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, nargs="+", default=[240_000])
    parser.add_argument("--folder", type=Path, help="keep the datasets here, for another run")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        for videos in args.videos:
            folder = (args.folder or Path(scratch)) / str(videos)
            fresh.submit(build, folder, videos).result()
            figures = fresh.submit(measure, folder).result()
            print(f"{videos:,} videos:", "; ".join(f"{k} {v:.2f}" for k, v in figures.items()))


if __name__ == "__main__":
    main()
