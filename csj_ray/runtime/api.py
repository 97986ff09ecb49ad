"""`csj_ray.run`: what `csj run` does, for a program or a notebook."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from csj_ray.config.overrides import as_words
from csj_ray.config.recipe import Recipe, load_recipe
from csj_ray.records import read_record
from csj_ray.reporting.results import Results, RunFailed, results_of
from csj_ray.runtime.apart import run_apart
from csj_ray.runtime.session import QUIET, Session, resolve_runtime
from csj_ray.storage import user_cache


def run(recipe: str | os.PathLike[str], /, *words: str, **overrides: Any) -> Results:
    """Runs a recipe as `csj run` does, and returns its results.

    `recipe` is a name from `csj recipes`, or a YAML file. `overrides` are settings, nested as in
    a recipe: `train={"lr": 1e-3}`. A `Sweep` or a `range` in place of a value sweeps it. `words`
    are overrides as the command line takes them: `"train.lr=1e-3"`.

    Bad settings or data raise `UserError`, and a failed node raises `RunFailed`.
    """
    name, given = os.fspath(recipe), [*words, *as_words(overrides)]
    loaded = load_recipe(name, given)
    if more := _for_a_running_ray(loaded):
        loaded = load_recipe(name, [*given, *more])
    if resolve_runtime(loaded.run.runtime) == "local":
        run_id = run_apart(name, given)
    else:
        with _leaving_the_process_as_it_was():
            run_id = run_here(loaded)
    record = read_record(loaded.output, run_id)
    if record.run["interrupted"]:
        raise KeyboardInterrupt("The run has stopped; the same call goes on from here.")
    results = results_of(record)
    if failed := [n for n in results.values() if n.status == "failed" and not n.is_trial]:
        others = f" {len(failed) - 1:,} more failed too." * (len(failed) > 1)
        error = RunFailed(f"{failed[0].name} failed: {failed[0].error}{others}")
        error.results = results
        raise error
    return results


def run_here(recipe: Recipe) -> str:
    """The id of the run."""
    session = Session(recipe.run.runtime, recipe.run.wait_for_machines)  # before Ray is imported

    from csj_ray.graph.building import build_graph
    from csj_ray.runtime.runner import check_output, run_recipe

    nodes = build_graph(recipe)
    check_output(recipe.output)
    return str(run_recipe(recipe, nodes, session).run["id"])


def _for_a_running_ray(recipe: Recipe) -> Sequence[str]:
    """The overrides that put a run on the Ray which this process has started or joined."""
    ray = sys.modules.get("ray")
    if recipe.run.runtime != "auto" or not (ray and ray.is_initialized()):
        return []
    from csj_ray.runtime.ray_private import is_started_here

    # That cache holds the frames, and the held-out splits, of this machine's other runs.
    shares_cache = is_started_here() and not recipe.run.cache_dir
    return as_words({"runtime": "cluster"} | ({"cache_dir": user_cache()} if shares_cache else {}))


@contextmanager
def _leaving_the_process_as_it_was() -> Iterator[None]:
    import torch

    threads, before = torch.get_num_threads(), {name: os.environ.get(name) for name in QUIET}
    try:
        with torch.random.fork_rng([]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
