"""Runs the graph as one Ray Tune experiment, whose searcher offers a node once it is ready."""

import logging
import pickle
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher

from csj_ray.errors import UserError
from csj_ray.graph.engine import Engine
from csj_ray.graph.work import Work
from csj_ray.nodes.execution import Outcome, execute, guarded
from csj_ray.nodes.job import Job, Needs
from csj_ray.nodes.resources import worker_resources
from csj_ray.runtime.autoscaling import Demand
from csj_ray.runtime.feed.mapper import RayMapper
from csj_ray.runtime.preflight import this_machine_name
from csj_ray.runtime.reservations import release_reservation
from csj_ray.runtime.session import Session

SURVEY_EVERY = 3  # seconds


class GraphSearcher(Searcher):
    def __init__(self, engine: Engine, session: Session) -> None:
        super().__init__()
        self.engine, self.session = engine, session
        self.refusal: UserError | None = None  # of a machine that joined, which ends the run
        self._works: dict[str, Work] = {}
        self._surveyed = time.monotonic()

    def suggest(self, trial_id: str) -> Any:
        if time.monotonic() - self._surveyed > SURVEY_EVERY:
            self._survey()
        work = self.engine.next_work()
        if work is None or not self._has_machines(work):
            return Searcher.FINISHED if self.engine.is_over else None
        self._works[trial_id] = work
        job = self.engine.job(work)
        # The data may be large, so it goes through the object store, once for all its nodes.
        light = replace(job, data=None)
        return {"job": pickle.dumps(light), "data": id(job.data)}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        lost = Outcome(error="The process that ran it was lost, perhaps with its machine.")
        outcome = lost if error or not result else pickle.loads(result["outcome"])
        work = self._works.pop(trial_id)
        if outcome.error:
            with suppress(OSError):  # storage has failed the node too, which says so
                release_reservation(self.engine.job(work))
            self._survey()
        self.engine.finish(work, outcome)

    def save(self, checkpoint_path: str) -> None:
        """The store is the only state: running again starts a fresh experiment."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher for a restore that we never ask for

    def _survey(self) -> None:
        """CPUs are shared out anew as machines come and go. Lost GPUs are waited for."""
        engine, before = self.engine, self.engine.planner.hardware
        if self.session.preflight and not engine.stopping:
            try:
                now = self.session.preflight.survey()
            except UserError as error:
                self.refusal = error
                engine.stop()
                return
            except OSError:  # the new machines are checked at the next survey
                return
            gpus = max(now.gpus, before.gpus)
            engine.planner.hardware = replace(before, cores=now.cores or before.cores, gpus=gpus)
            self.session.autoscaler.ask_ahead(engine.gpus_lacking)
        self._surveyed = time.monotonic()

    def _has_machines(self, work: Work) -> bool:
        """Waits for any that have left. If they stay away, the node fails."""
        assert work.planned is not None
        engine, needs = self.engine, work.needs
        if not self.session.preflight:
            return True
        self.session.autoscaler.ask_ahead(0)
        try:
            self.session.autoscaler.regain(Demand(1, needs.gpus), lambda: engine.stopping)
        except UserError as error:
            engine.finish(work, Outcome(error=str(error), may_retry=False))
            return False
        self._survey()
        if engine.stopping or engine.planner.needs(work.node, work.planned.job.config) != needs:
            engine.finish(work, Outcome(interrupted=True))  # it waits again, with its new share
            return False
        return True


def run_with_tune(engine: Engine, session: Session) -> None:
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    data = {id(opened): ray.put(opened) for opened in (None, *engine.planner.datasets.values())}
    is_local, searcher = session.runtime == "local", GraphSearcher(engine, session)
    trial = tune.with_parameters(_trial, data=data, is_local=is_local, patience=session.patience)
    # Trials save nothing through Tune, so its own files need not be shared.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        tune.Tuner(
            tune.with_resources(trial, _resources),
            tune_config=tune.TuneConfig(search_alg=searcher, num_samples=-1, reuse_actors=True),
            run_config=tune.RunConfig(name="graph", storage_path=folder, verbose=0),
        ).fit()
    if searcher.refusal:
        raise searcher.refusal


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    """A lone worker runs inside its trial. Several are Ray Train's, and ask for their own."""
    needs: Needs = pickle.loads(config["job"]).needs
    if needs.workers == 1:
        return tune.PlacementGroupFactory([worker_resources(needs)])
    # The trial of several stays by the driver, or losing any machine might stop them all.
    by_driver = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    nothing = worker_resources(Needs(cpus=0))
    return tune.PlacementGroupFactory([nothing], bundle_label_selector=[by_driver])


def _trial(
    config: dict[str, Any], data: dict[int, Any], is_local: bool, patience: float
) -> dict[str, bytes]:
    job: Job = pickle.loads(config["job"])
    reference = data[config["data"]]

    def attempt() -> Outcome:
        if job.needs.workers > 1:
            from csj_ray.runtime.trainer import fit

            return fit(job, reference, is_local, patience)
        whole = replace(job, data=ray.get(reference))
        with closing(RayMapper(job.needs.decoders, patience=patience)) as mapper:
            return execute(whole, mapper)

    place = "" if is_local else f"Worker 0 on {this_machine_name()}"
    return {"outcome": pickle.dumps(guarded(job, attempt, place))}
