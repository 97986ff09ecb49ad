"""For the tests of compiling, as in `tests/training/tasks.py`."""

from csj_ray.methods.ssfa.config import SsfaConfig
from csj_ray.methods.ssfa.mining import mine
from csj_ray.methods.ssfa.task import SsfaTask
from csj_ray.models.image_networks import SmallCnn
from tests.training.pixels import pixels


def snippet(rng, progress):
    frames, pairs, triplets = mine(100, SsfaConfig().mining, rng)
    images = {"frames": pixels(rng, len(frames), 16, 16), "stills": pixels(rng, 2, 16, 16)}
    return images | {"pairs": pairs, "triplets": triplets, "labels": rng.integers(3, size=2)}


TASKS = {
    "ssfa": (lambda: SsfaTask(SmallCnn(3, 16), 3, SsfaConfig()), snippet, 4),
}
