"""An SSFA step, beside one that runs the network once for each member of each tuple.

Both have the same tuples, network, layout, precision and optimiser, and make one batched pass.
"""

import json
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import Row, compare, median_seconds
from csj_ray.methods.ssfa.config import SsfaConfig
from csj_ray.methods.ssfa.mining import mine
from csj_ray.methods.ssfa.task import SsfaTask
from csj_ray.models.image_networks import SmallCnn, normalised
from csj_ray.sampling.batches import Arrays, collate
from csj_ray.training.device import cpu_has_bf16, gpu_has_bf16, prepare
from csj_ray.training.prefetch import on_device
from csj_ray.training.step import Stepper
from csj_ray.training.task import Batch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CLASSES = 10


class OncePerMember(SsfaTask):
    def encode(self, batch: Batch) -> dict[str, Tensor]:
        snippet = torch.arange(len(batch["frames"]), device=batch["frames"].device)[:, None, None]
        images = {name: batch["frames"][snippet, batch[name]] for name in ("pairs", "triplets")}
        images["stills"] = batch["stills"]
        flat = [each.flatten(0, -4) for each in images.values()]
        parts = self.network(normalised(torch.cat(flat))).split(list(map(len, flat)))
        return {
            name: part.unflatten(0, each.shape[:-3])
            for (name, each), part in zip(images.items(), parts, strict=True)
        }


def random_batch(config: SsfaConfig) -> Arrays:
    rng, samples = np.random.default_rng(0), []
    for _ in range(config.batch):
        frames, pairs, triplets = mine(100, config.mining, rng)
        images = rng.integers(0, 256, (len(frames) + config.stills, 32, 32, 3), np.uint8)
        samples.append(
            {"frames": images[: len(frames)], "pairs": pairs, "triplets": triplets}
            | {"stills": images[len(frames) :], "labels": rng.integers(CLASSES, size=config.stills)}
        )
    return collate(samples)


def measure(rounds: int = 5) -> dict[str, Row]:
    """Seconds a step, at the default settings."""
    config = SsfaConfig()
    (batch,), rows = on_device([random_batch(config)], DEVICE), {}
    prepare(DEVICE, torch.get_num_threads())

    def step(stepper: Stepper) -> None:
        stepper(0, [batch], [0])["loss"].cpu()

    has_bf16 = gpu_has_bf16() if DEVICE.type == "cuda" else cpu_has_bf16()
    for precision in ("fp32", "bf16") if has_bf16 else ("fp32",):
        tasks = {"ours": SsfaTask, "baseline": OncePerMember}
        rivals = {
            name: partial(
                step, Stepper(task(SmallCnn(3, 32), CLASSES, config), config, 1, DEVICE, precision)
            )
            for name, task in tasks.items()
        }
        rows[f"ssfa_step_{precision}"] = compare(**median_seconds(rivals, rounds))
    return rows


if __name__ == "__main__":
    print(json.dumps(measure(), indent=1))
