"""Kinds of node that do next to nothing, to test the graph with. Each acts on its own name."""

import os
import time
from dataclasses import replace
from pathlib import Path

from csj_ray.errors import UserError
from csj_ray.nodes.kind import UNLABELLED, Kind


def act(job, worker):
    """Leaves a line in `<name>.ran`, beside the output's nodes."""
    notes, name = Path(job.folder.parent.parent.path), job.name
    with (notes / f"{name}.ran").open("a") as file:
        file.write(f"{os.getpid()}\n")
    if name == "broken" or (name == "flaky" and (notes / "flaky.ran").read_text().count("\n") < 3):
        raise RuntimeError("it broke")
    if name == "mistyped" and worker.rank == worker.world - 1:
        return None + 1
    if name == "greedy":
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    worker.from_all(None)  # the others wait for one that has failed
    if name == "misused":
        raise UserError("It was misused.")
    deadline = time.monotonic() + 120
    while name == "slow" and not (notes / "release.ran").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return {"value": job.config.seed}


def score(job, worker):
    """Best at a learning rate of 0.01, and better the longer it trains."""
    act(job, worker)
    return {
        "top1": job.budget - abs(job.config.finetune.lr - 0.01),
        "lr": job.config.finetune.lr,
        "on": job.config.evaluate_on,
    }


def judge(job, worker):
    kept = {"name": "frozen <b>", "chosen": True, "scores": {"Top-1": 61.25, "R@1": 0.0}}
    other = {"name": "tuned", "chosen": False, "scores": {"Top-1": 58.0}, "seconds": 301.7}
    return {"verdict": "Training did not help.", "candidates": [kept | {"seconds": 4.2}, other]}


ACT = Kind(1, "tests.kinds:act", shared=("seed",), data=lambda config: None)
JUDGE = replace(ACT, run="tests.kinds:judge")
TRAINING = replace(ACT, section="finetune")
SCORE = Kind(1, "tests.kinds:score", "finetune", ("evaluate_on",), videos=UNLABELLED, scored=None)


def acting(**parents):
    """Nodes by name, each with its parents. Their seeds differ, so that none are merged."""
    return {
        name: {"kind": "tests.kinds:ACT", "parents": list(its), "set": {"seed": seed}}
        for seed, (name, its) in enumerate(parents.items())
    }


def times_run(output, name):
    file = Path(output, f"{name}.ran")
    return file.read_text().count("\n") if file.exists() else 0
