"""Small datasets, laid out file by file."""

import os
import struct
from functools import cache

import numpy as np

from csj_ray.config.data import DataConfig
from csj_ray.datasets import open_dataset
from csj_ray.datasets.toy import encode
from tests.running import TINY

CLIP = encode(np.zeros((3, 16, 16, 3), np.uint8))


def marked(video, text):
    mark = os.fsencode(text)
    return video + struct.pack(">I4s", 8 + len(mark), b"free") + mark


@cache
def _counting(frames):
    return encode(
        np.broadcast_to(
            np.arange(frames).astype(np.uint8)[:, None, None, None], (frames, 16, 16, 3)
        ).copy()
    )


class Site:
    """A folder to lay a dataset out in, and a cache beside it."""

    def __init__(self, base):
        self.folder, self.cache = base / "data", base / "cache"

    def videos(self, *names, content=None):
        """Real videos, each unlike the others unless given the same `content`."""
        for name in names:
            self.write(name, marked(CLIP, content or name))

    def film(self, name, scene, scale=1):
        """Moving blotches. Films of one `scene` are copies, in other bytes."""
        blotches = np.random.default_rng(scene).integers(0, 256, (5, 4, 4, 3), np.uint8)
        frames = blotches.repeat(3, 0).repeat(8 * scale, 1).repeat(8 * scale, 2)
        self.write(name, marked(encode(frames), name))

    def recordings(self, *names, seconds=4):
        """They brighten frame by frame, at 30 fps."""
        for name in names:
            self.write(name, marked(_counting(30 * seconds), name))

    def write(self, name, content):
        content = content.encode() if isinstance(content, str) else content
        (self.folder / name).write_bytes(content, durable=False)

    def open(self, root="", mapper=map, annotations=None, **settings):
        annotations = annotations and str(self.folder / annotations)
        data = DataConfig(str(self.folder / root), annotations=annotations, **settings)
        return open_dataset(data, self.cache, mapper)

    def read(self, root="", **settings):
        """For each split, each usable video's path and class."""
        dataset = self.open(root, **settings)
        classes = [*dataset.classes, None]
        return {
            split: dict(
                zip(table.names.to_pylist(), (classes[n] for n in table.labels), strict=True)
            )
            for split, table in dataset.splits.items()
        }

    def with_films(self, train=6, test=4):
        """SPLIT/CLASS/N.mp4, with so many in each class."""
        for scene in range(2 * (train + test)):
            split = "train" if scene < 2 * train else "test"
            self.film(f"{split}/{'ab'[scene % 2]}/{scene}.mp4", scene)
        return self

    def words(self, root=""):
        """For `csj run`: this dataset, and the least work on it."""
        places = ["data.dataset=auto", f"data.root={self.folder / root}", f"cache_dir={self.cache}"]
        steps = [f"{section}.max_steps=2" for section in ("train", "finetune", "probe")]
        sizes = ["train.batch=4", "finetune.batch=8", "finetune.crops=1", "retrieval.clips=1"]
        return [*TINY, *places, *steps, *sizes, "compute.precision=fp32", "retries=0"]
