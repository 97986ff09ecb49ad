"""Times whole commands, start-up included, on an input of a usual size and on ten times it.

CSJ_REAL_DATA=DATA python -m benchmarks.commands [COMMAND ...]
"""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from benchmarks.command import csj, write_classifier
from benchmarks.timing import seconds_of
from csj_ray.evaluation.embeddings import Origin, as_table, write_embeddings
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import Runs, write_ground_truth, write_prediction

Words = list[object]
DATA = Path(os.environ["CSJ_REAL_DATA"]).resolve()
SCRATCH = TemporaryDirectory()


def _new_folder() -> Path:
    return Path(mkdtemp(dir=SCRATCH.name))


def _videos(count: int, source: str = "ucf101-9/UCF-101") -> Path:
    folder = _new_folder()
    for file in sorted((DATA / source).glob("*/*"))[:count]:
        (folder / file.name).symlink_to(file)
    return folder


@cache
def _classifier(network: str) -> Path:
    return write_classifier(network, _new_folder())


def _embed(network: str, count: int) -> Words:
    return ["embed", _classifier(network), _videos(count), "-o", _new_folder() / "rows.parquet"]


def _search(count: int) -> Words:
    encoder, file = _classifier("R2D3D-18"), Location.of(_new_folder() / "rows.parquet")
    features = np.random.default_rng(0).random((count, 512), np.float32)
    origin = Origin(Weights.read(Location.of(encoder)).fingerprint(), str(encoder), "", 10, "fp32")
    write_embeddings(file, [as_table("a.mp4", None, features)], origin)
    return ["search", encoder, file, *_videos(1, "originals/ucf101").iterdir()]


def _search_windows(count: int) -> Words:
    """Of hours of video, in which each window is like the one before."""
    encoder, file = _classifier("R2D3D-18"), Location.of(_new_folder() / "rows.parquet")
    rng, starts = np.random.default_rng(0), np.arange(3600.0)
    times, steps = np.stack([starts, starts + 2], 1), rng.standard_normal((3600, 512), np.float32)
    hours = (
        as_table(f"{first}.mp4", times, rng.permutation(steps).cumsum(0))[: count - first]
        for first in range(0, count, 3600)
    )
    fingerprint = Weights.read(Location.of(encoder)).fingerprint()
    write_embeddings(file, hours, Origin(fingerprint, str(encoder), "", 1, "fp32", 1.0))
    return ["search", encoder, file, *_videos(1, "originals/ucf101").iterdir(), "--at", 2]


def _predict(count: int) -> Words:
    return ["predict", _classifier("R2D3D-18"), *_videos(count, "originals/ucf101").iterdir()]


def _score_segments(count: int) -> Words:
    rng, folder = np.random.default_rng(0), _new_folder()

    def random_runs(runs: int) -> Runs:
        lengths = rng.multinomial(10_000, rng.dirichlet(np.ones(runs)))
        return Runs.of([f"action_{n}" for n in rng.integers(48, size=runs)], lengths.tolist())

    for video in range(count):
        write_ground_truth(Location.of(folder / f"true/{video}.txt"), random_runs(20))
        write_prediction(Location.of(folder / f"predicted/{video}"), random_runs(40))
    return ["score-segments", folder / "predicted", folder / "true"]


def _report(count: int) -> Words:
    output = _new_folder()
    tiny = "scale=toy", "model.width=4", "monitor.videos=0", "train.max_steps=20", "log_every=1"
    csj("run", "pretrain", *tiny, f"seed=range({count})", f"output={output}", "runtime=debug")
    return ["report", output]


# What is timed: its command for an input of some size, the usual size, and what that counts.
CASES: dict[str, tuple[Callable[[int], Words], int, str]] = {
    "scan": (lambda count: ["scan", _videos(count)], 120, "videos"),
    "cache": (lambda count: ["cache", _videos(count), "--recipe", "small"], 120, "videos"),
    "embed, small": (partial(_embed, "small"), 120, "videos"),
    "embed, R2D3D-18": (partial(_embed, "R2D3D-18"), 6, "videos"),
    "search": (_search, 13_000, "rows"),
    "search, --at": (_search_windows, 100_000, "windows"),
    "predict": (_predict, 1, "videos"),
    "score-segments": (_score_segments, 250, "videos"),
    "report": (_report, 5, "nodes"),
}


def main(chosen: list[str]) -> None:
    print(f"--help: {seconds_of(partial(csj, '--help')):.2f} s")
    print(f"a wrong setting: {seconds_of(partial(csj, 'run', 'small', 'sead=1', code=2)):.2f} s")
    for name, (words_for, usual, unit) in CASES.items():
        for size in (usual, 10 * usual) if name.split(",")[0] in chosen or not chosen else ():
            words = words_for(size)
            os.environ["CSJ_CACHE"] = str(_new_folder())  # nothing is indexed beforehand
            print(f"{name}, {size:,} {unit}: {seconds_of(partial(csj, *words)):.1f} s", flush=True)


if __name__ == "__main__":
    with SCRATCH:
        main(sys.argv[1:])
