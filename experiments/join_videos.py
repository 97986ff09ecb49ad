"""Joins a dataset's videos into long recordings, with a table of times: OUTPUT/times.csv.

    python experiments/join_videos.py /data/ucf101 /data/joined

A recording holds videos of one split, in a shuffled order. It is encoded anew at 25 fps with every
frame kept, so a span starts between keyframes, as in real footage.
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from csj_ray.config.data import DataConfig
from csj_ray.datasets import open_dataset
from csj_ray.storage import user_cache

FPS = 25
X264 = {"preset": "veryfast", "x264-params": "keyint=50:scenecut=0"}


def join(
    files: list[str], recording: Path, width: int, height: int, crf: int
) -> Iterator[tuple[int, int]]:
    """Writes the recording, and gives each file's first frame in it and the one after its last."""
    with av.open(str(recording), "w") as output:
        stream = output.add_stream("libx264", rate=FPS, options=X264 | {"crf": str(crf)})
        stream.codec_context.width, stream.codec_context.height, count = width, height, 0
        for file in files:
            first = count
            with av.open(file) as source:
                for frame in source.decode(video=0):
                    planes = frame.reformat(width, height, "yuv420p").to_ndarray()
                    fresh = av.VideoFrame.from_ndarray(planes, "yuv420p")
                    fresh.pts, count = count, count + 1
                    output.mux(stream.encode(fresh))
            yield first, count
        output.mux(stream.encode(None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root")
    parser.add_argument("output", type=Path)
    parser.add_argument("--videos", type=int, default=40, help="in a recording")
    parser.add_argument("--crf", type=int, default=18, help="x264's quality; 0 is lossless")
    args = parser.parse_args()
    dataset = open_dataset(DataConfig(args.root), user_cache())
    args.output.mkdir(parents=True)
    rows = [["video", "start", "end", "label", "split", "original"]]
    for split, table in dataset.splits.items():
        order = np.random.default_rng(0).permutation(len(table))
        for number, some in enumerate(np.array_split(order, max(len(order) // args.videos, 1))):
            name, videos = f"{split}{number:02}.mp4", table.videos(some)
            size = videos[0].info.width, videos[0].info.height
            files = [video.file.path for video in videos]
            spans = join(files, args.output / name, *size, args.crf)
            for (first, stop), row, video in zip(spans, some, videos, strict=True):
                label = dataset.classes[table.labels[row]]
                times = f"{first / FPS:.2f}", f"{stop / FPS:.2f}"
                rows.append([name, *times, label, split, video.file.name])
    with (args.output / "times.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main()
