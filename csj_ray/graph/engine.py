"""Decides what runs next. Ray Tune and debug mode both take their work from here."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pkgutil import resolve_name

from csj_ray.errors import UserError
from csj_ray.graph.keys import digest
from csj_ray.graph.node import Node
from csj_ray.graph.planner import Planned, Planner
from csj_ray.graph.restarts import note_start
from csj_ray.graph.staleness import is_outdated, too_many_lost
from csj_ray.graph.trials import advance_search, judge_trial
from csj_ray.graph.work import Work
from csj_ray.nodes.execution import Outcome, guarded
from csj_ray.nodes.job import STOP_FILE, Job
from csj_ray.nodes.store import claim, read_result, write_refusal, write_result
from csj_ray.nodes.versions import package_versions
from csj_ray.records import FORMAT_VERSION
from csj_ray.reporting.caveats import LEFT_OUT_FILE
from csj_ray.storage import Location
from csj_ray.training.journal import PROGRESS_FILE, append_to_log, read_progress
from csj_ray.video import CACHE_FORMAT


class Engine:
    def __init__(
        self,
        planner: Planner,
        scratch: Location,
        retries: int,
        say: Callable[[str], None] = print,
    ) -> None:
        self.planner, self.scratch, self.retries, self.say = planner, scratch, retries, say
        self.known: dict[Node, Planned] = planner.plan_ahead()
        self.works = {node: Work(node, planned=self.known.get(node)) for node in planner.nodes}
        self.describe_run: Callable[[], dict[str, object]] = dict  # for the nodes that summarise
        self.on_finish: Callable[[Work], object] = lambda work: None
        self.stopping, self.run_id = False, ""
        self.gpus_lacking = 0  # of the first ready node that must wait for some
        self._stale = planner.stale(self.known)

    @property
    def running(self) -> list[Work]:
        return [work for work in list(self.works.values()) if work.status == "running"]

    @property
    def is_over(self) -> bool:
        return (
            not self.running if self.stopping else all(w.is_finished for w in self.works.values())
        )

    def stop(self) -> None:
        """Starts nothing more, and has the running nodes write a checkpoint and return."""
        self.stopping = True
        (self.scratch / STOP_FILE).write_bytes(b"", durable=False)

    def ready(self) -> list[Work]:
        """Settles all that needs no worker. Returns what is left to start, in the graph's order."""
        while not self.stopping:
            waiting = [work for work in self.works.values() if work.status == "waiting"]
            before = [(work.status, work.budget) for work in self.works.values()]
            ready = [work for work in waiting if self._settle(work)]
            if before == [(work.status, work.budget) for work in self.works.values()]:
                return ready
        return []

    def next_work(self) -> Work | None:
        """Starts the first ready node that fits beside the running ones."""
        ready, running, hardware = self.ready(), self.running, self.planner.hardware
        cpus = hardware.worker_cpus - sum(work.needs.cpus for work in running)
        gpus = hardware.gpus - sum(work.needs.gpus for work in running)
        self.gpus_lacking = next((w.needs.gpus for w in ready if w.needs.gpus > gpus), 0)
        for work in ready:
            assert work.planned is not None
            folder = work.planned.job.folder
            is_twin = any(other.planned and other.planned.job.folder == folder for other in running)
            if is_twin or work.needs.cpus > cpus or work.needs.gpus > gpus:
                continue
            work.claim = claim(folder)
            if work.claim is None:
                if not work.held_up:
                    self.say(f"{work.node.name}: another run is computing it; waiting for that.")
                work.held_up = True
            elif self._settle(work):  # the other run may have finished it a moment ago
                (folder / PROGRESS_FILE).delete()
                work.status = "running"
                self._mention_restart(work)
                return work
            else:
                work.claim.close()
        return None

    def job(self, work: Work) -> Job:
        assert work.planned is not None
        job = replace(work.planned.job, budget=work.budget)
        giver = work.node.weights_from and self.works[work.node.weights_from]
        if giver and job.weights and (sha256 := giver.result.get("encoder")):
            job = replace(job, weights=job.weights.pinned(sha256))
        if work.node.kind.gives_weights:
            job = replace(job, provenance={"run": self.run_id, **work.planned.provenance.record()})
        return replace(job, needs=work.needs, scratch=self.scratch)

    def finish(self, work: Work, outcome: Outcome) -> None:
        assert work.planned is not None
        job = work.planned.job
        if not outcome.error and not outcome.interrupted:
            outcome = guarded(job, lambda: self._store(work, outcome))
        if work.claim:
            work.claim.close()
        self.on_finish(work)
        work.status = "waiting"
        if outcome.error:
            if (checkpoint := read_progress(job.folder).get("checkpoint", 0)) > work.checkpoint:
                work.checkpoint, work.failures = checkpoint, 0
            work.failures += 1
            append_to_log(job.folder, f"Failed: {outcome.error}")
            if outcome.may_retry and work.failures <= self.retries:
                self.say(f"{work.node.name}: trying again after: {outcome.error}")
            else:
                self._conclude(work, "failed", outcome.error)
        elif not outcome.interrupted:
            self._stale.discard(work.node)
            self._conclude(work, "done")

    def _mention_restart(self, work: Work) -> None:
        assert work.planned is not None
        trains = work.node.kind.schedule(work.planned.job.config) and not work.trial_of
        if trains and (cause := note_start(self.planner.store, work.node, work.planned)):
            self.say(f"{work.node.name}: {cause}")

    def _settle(self, work: Work) -> bool:
        """Whether a waiting node is ready for a worker."""
        node = work.node
        parents = [self.works[parent] for parent in node.parents]
        if lost := next((p for p in parents if p.status in ("failed", "skipped")), None):
            self._conclude(work, "skipped", f"its parent '{lost.node.name}' did not finish")
        if lost or not all(parent.status == "done" for parent in parents):
            return False
        try:
            if node.search:
                advance_search(work, self.works, self.known)
                return False
            if work.planned is None:
                self.known[node] = work.planned = self._plan_late(work)
                if is_outdated(work.planned):
                    self._stale.add(node)
            work.needs = self.planner.needs(node, work.planned.job.config)
        except UserError as error:
            self._conclude(work, "failed", str(error))
            return False
        result = read_result(work.planned.job.folder, work.budget)
        if node.kind.summarises:  # a parent may have been scored again, under the same key
            work.summary_of = digest([parent.scores() for parent in parents])
        is_stale = node in self._stale and work.budget == 1
        if result and not is_stale and result.get("summary_of") == work.summary_of:
            work.reused = not work.result or work.reused  # a trial is reused if all its rungs are
            work.result = result
            self._conclude(work, "done")
        elif node.kind.summarises:
            self._summarise(work, parents)
        else:
            return True
        return False

    def _plan_late(self, work: Work) -> Planned:
        """For a node whose settings come in part from searches, or from nodes that decide them."""
        node = work.node
        found = node.inherited(self.works[search].handed_down for search in node.searches)
        if not (owner := work.trial_of):
            return self.planner.plan(node, node.settings(found), self.known)
        assert owner.search is not None
        config = node.settings({**found, **work.found, "evaluate_on": "validation"})
        return self.planner.plan(node, config, self.known, stops=owner.search.budgets[:-1])

    def _summarise(self, work: Work, parents: list[Work]) -> None:
        assert work.planned is not None
        shown = (
            [each for parent in parents for each in (*parent.trials, parent)]
            if work.node.kind.ends_run
            else parents
        )
        entries = {each.node.name: each.entry(self.planner.store) for each in shown}
        job = replace(work.planned.job, parents=entries, run=self.describe_run())
        self.finish(work, guarded(job, lambda: Outcome(resolve_name(work.node.kind.run)(job))))

    def _store(self, work: Work, outcome: Outcome) -> Outcome:
        assert work.planned is not None
        job = work.planned.job
        if complaint := too_many_lost(work.planned, outcome.undecodable):
            write_refusal(job.folder, outcome.undecodable)
            raise UserError(complaint)
        result = {
            "kind": job.kind,
            "metrics": outcome.metrics,
            "undecodable": outcome.undecodable,
            "seconds": outcome.seconds,
            "config": asdict(job.config),
            "versions": package_versions(),
            "precision": work.needs.precision if work.node.kind.device else None,
            "frame_cache": CACHE_FORMAT if job.cached else None,
            "scoring": work.node.kind.scoring,
            "encoder": outcome.encoder,
            "summary_of": work.summary_of,
        }
        work.result, work.reused = result, False
        if left_out := [vars(problem) for problem in work.left_out()]:
            (job.folder / LEFT_OUT_FILE).write_json(
                {"format_version": FORMAT_VERSION, "videos": left_out}
            )
        write_result(job.folder, work.budget, result)
        return outcome

    def _conclude(self, work: Work, status: str, error: str | None = None) -> None:
        work.status, work.error = status, error
        if work.trial_of:
            judge_trial(work)
