"""Runs the graph as one Ray Tune experiment, whose searcher offers a node once it is ready."""

import logging
import pickle
from contextlib import closing
from dataclasses import replace
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher

from csj_ray.orchestration.engine import Engine
from csj_ray.orchestration.execution import Assignment, Outcome, execute, guarded
from csj_ray.orchestration.preflight import capacity
from csj_ray.orchestration.reservations import release_reservation
from csj_ray.orchestration.resources import Needs, worker_resources
from csj_ray.orchestration.streams import RayMapper
from csj_ray.orchestration.work import Work
from csj_ray.storage import Location


class GraphSearcher(Searcher):
    def __init__(self, engine: Engine, storage: Location) -> None:
        super().__init__()
        self.engine, self.storage = engine, storage
        self._works: dict[str, Work] = {}

    def suggest(self, trial_id: str) -> Any:
        work = self.engine.next_work()
        if work is None:
            return Searcher.FINISHED if self.engine.is_over else None
        self._works[trial_id] = work
        assignment = self.engine.assignment(work)
        # The data may be large, so it goes through the object store, once for all its nodes.
        light = replace(assignment, job=replace(assignment.job, data=None))
        return {"assignment": pickle.dumps(light), "data": id(assignment.job.data)}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        lost = Outcome(error="The process that ran it was lost, perhaps with its machine.")
        outcome = lost if error or not result else pickle.loads(result["outcome"])
        work, planner = self._works.pop(trial_id), self.engine.planner
        if outcome.error:
            release_reservation(self.engine.assignment(work).job, self.storage)
        if outcome.error and planner.hardware.runtime == "cluster":
            # A machine may be gone. Lost GPUs are waited for, but CPUs are shared out anew.
            cores = capacity().get("CPU") or planner.hardware.cores
            planner.hardware = replace(planner.hardware, cores=cores)
        self.engine.finish(work, outcome)

    def save(self, checkpoint_path: str) -> None:
        """The store is the only state: running again starts a fresh experiment."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher for a restore that we never ask for


def run_with_tune(engine: Engine, storage: Location) -> None:
    """`storage` is for Ray's own bookkeeping. On a cluster, every machine must reach it."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    data = {id(opened): ray.put(opened) for opened in (None, *engine.planner.datasets.values())}
    is_local = engine.planner.hardware.runtime == "local"
    trial = tune.with_parameters(_trial, data=data, storage=storage, is_local=is_local)
    tune.Tuner(
        tune.with_resources(trial, _resources),
        tune_config=tune.TuneConfig(
            search_alg=GraphSearcher(engine, storage), num_samples=-1, reuse_actors=True
        ),
        run_config=tune.RunConfig(
            name="graph",
            storage_path=storage.path,
            storage_filesystem=storage.filesystem,
            verbose=0,
        ),
    ).fit()


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    """A lone worker runs inside its trial. Several are Ray Train's, and ask for their own."""
    needs: Needs = pickle.loads(config["assignment"]).needs
    if needs.workers == 1:
        return tune.PlacementGroupFactory([worker_resources(needs)])
    # The trial of several stays by the driver, or losing any machine might stop them all.
    by_driver = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    nothing = worker_resources(Needs(cpus=0))
    return tune.PlacementGroupFactory([nothing], bundle_label_selector=[by_driver])


def _trial(
    config: dict[str, Any], data: dict[int, Any], storage: Location, is_local: bool
) -> dict[str, bytes]:
    assignment: Assignment = pickle.loads(config["assignment"])
    reference = data[config["data"]]

    def attempt() -> Outcome:
        if assignment.needs.workers > 1:
            from csj_ray.orchestration.trainer import fit

            return fit(assignment, reference, storage, is_local)
        whole = replace(assignment, job=replace(assignment.job, data=ray.get(reference)))
        with closing(RayMapper(assignment.needs.decoders)) as mapper:
            return execute(whole, mapper)

    return {"outcome": pickle.dumps(guarded(assignment.job, attempt))}
