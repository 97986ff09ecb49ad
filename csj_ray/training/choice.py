"""Chooses between the eager and the compiled pass, alike on all workers, and says why."""

import gc

import torch
from torch import nn

from csj_ray.training.step import EagerPass
from csj_ray.training.task import Batch
from csj_ray.training.trial import Trial, time_pass, try_compiling
from csj_ray.training.worker import Worker

WORTHWHILE_SECONDS = 240  # of eager passes: compiling takes about two minutes, and may save half


def choose_pass(eager: EagerPass, batch: Batch, passes: int, worker: Worker) -> nn.Module:
    """The pass for all workers to train with, `passes` times each. They call it together."""
    say, is_forced = worker.journal.note, worker.compile is True
    if not is_forced and torch.are_deterministic_algorithms_enabled():
        say("The step runs eagerly, since a choice by timing would not be deterministic.")
        return eager
    seconds = max(worker.from_all(time_pass(eager, batch)))
    if not is_forced and passes * seconds < WORTHWHILE_SECONDS:
        say("The step runs eagerly: the run is too short to repay compiling it.")
        return eager
    say("Compiling the step, which takes a minute or two.")
    compiled, ours = try_compiling(eager, batch, seconds)
    trials: list[Trial] = worker.from_all(ours)
    faults = [(rank, trial.fault) for rank, trial in enumerate(trials) if trial.fault]
    slowest = max(trial.compiled_seconds for trial in trials)
    times = f"a micro-batch takes {1000 * slowest:.1f} ms compiled, {1000 * seconds:.1f} ms eagerly"
    if faults:
        where = f" on worker {faults[0][0]}" if worker.world > 1 else ""
        say(f"The step runs eagerly, since{where} the compiled one {faults[0][1]}.")
    elif is_forced or slowest < seconds:
        assert compiled is not None
        say(f"The step runs compiled, with the eager one's gradients: {times}.")
        return compiled
    else:
        say(f"The step runs eagerly, which is quicker: {times}.")
    del compiled
    gc.collect()  # a graph holds all its activations' memory
    torch.cuda.empty_cache()
    return eager
