"""Makes a set whose two classes are a dataset's videos played forwards and backwards.

    python experiments/direction_set.py UCF101 OUTPUT

Both versions of a video are encoded anew in the same way, and stay in its split and its group.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from csj_ray import read_frames
from csj_ray.config.data import DataConfig
from csj_ray.datasets import open_dataset
from csj_ray.datasets.toy import encode
from csj_ray.parallel import map_on_cores
from csj_ray.storage import user_cache

WAYS = {"forwards": 1, "backwards": -1}


def write_both(task):
    video, output, name = task
    frames = read_frames(video.file, np.arange(video.info.frames))
    for way, step in WAYS.items():
        (output / f"{name}-{way}.mp4").write_bytes(encode(np.ascontiguousarray(frames[::step])))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    dataset, rows, tasks = open_dataset(DataConfig(root=args.root), user_cache()), [], []
    args.output.mkdir(parents=True)
    for split in ("train", "test"):
        table = dataset.videos(split)
        for row, video in enumerate(table.videos(range(len(table)))):
            name, group = f"{split}{row}", f"{split}{table.sources[row]}"
            tasks.append((video, args.output, name))
            rows += [(f"{name}-{way}.mp4", way, split, group) for way in WAYS]
    list(map_on_cores(write_both, tasks))
    with (args.output / "videos.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "split", "group"), *rows])


if __name__ == "__main__":
    main()
