"""The toy set's long videos: one motion after another, in MS-TCN's layout."""

import numpy as np

from csj_ray.datasets import toy
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import Runs, write_ground_truth
from csj_ray.tasks.segmentation.data.layouts import write_bundle, write_mapping

VERSION = 1  # raise it whenever the videos change
VIDEOS, SPLITS = 40, 4
ACTIONS = 6  # in a video
SHORTEST, LONGEST = 32, 80  # frames of an action


def write_long_toy_set(folder: Location, videos: int = VIDEOS) -> None:
    """Every video has a scene of its own. mapping.txt comes last."""
    names = [f"toy_{number:02}" for number in range(videos)]
    for number, name in enumerate(names):
        rng = np.random.default_rng([VERSION, number])
        scene, kinds = toy.Scene.random(rng), len(toy.MOTIONS)
        order = (rng.integers(kinds) + rng.integers(1, kinds, ACTIONS).cumsum()) % kinds
        motions = [toy.MOTIONS[kind] for kind in order]
        lengths = rng.integers(SHORTEST, LONGEST + 1, ACTIONS).tolist()
        parts = [toy.draw_motion(scene, *each, rng) for each in zip(motions, lengths, strict=True)]
        (folder / "videos" / f"{name}.mp4").write_bytes(toy.encode(np.concatenate(parts)), False)
        write_ground_truth(folder / "groundTruth" / f"{name}.txt", Runs.of(motions, lengths))
    for split in range(1, SPLITS + 1):
        tested = names[split - 1 :: SPLITS]
        trained = [name for name in names if name not in tested]
        write_bundle(folder / "splits" / f"train.split{split}.bundle", trained)
        write_bundle(folder / "splits" / f"test.split{split}.bundle", tested)
    write_mapping(folder / "mapping.txt", toy.MOTIONS)


def stored_long_toy_set(cache: Location) -> Location:
    folder = cache / f"long-toy-{toy.VERSION}.{VERSION}"
    if not (folder / "mapping.txt").exists():
        write_long_toy_set(folder)
    return folder
