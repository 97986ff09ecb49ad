"""A whole run: check, plan, execute and record."""

import os
import signal
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any

from csj_ray.config.recipe import Recipe
from csj_ray.datasets.account import as_paragraph
from csj_ray.errors import UserError
from csj_ray.features import declared
from csj_ray.graph import own_weights
from csj_ray.graph.engine import Engine
from csj_ray.graph.node import Node
from csj_ray.graph.planner import Planner
from csj_ray.models.published import is_published
from csj_ray.nodes.cache_folder import mark_in_use
from csj_ray.nodes.execution import execute, guarded
from csj_ray.nodes.resources import Hardware, Wish, this_machine, wish_of
from csj_ray.nodes.store import Store
from csj_ray.records import RESULTS_FILE, RUNS, Record
from csj_ray.runtime.progress import Progress, say
from csj_ray.runtime.session import Session
from csj_ray.storage import Location, user_cache

LEFT_OUT_NAMED = 20  # on the screen


def folders(recipe: Recipe, runtime: str) -> tuple[Location, Location]:
    """The output, and the folder of indexes and frames. On a cluster, both must be shared."""
    output = recipe.output
    default = output / "cache" if runtime == "cluster" else user_cache()
    return output, Location.of(recipe.run.cache_dir or default)


def check_output(output: Location) -> None:
    """Refuses to replace a results file that no run wrote."""
    file = output / RESULTS_FILE
    if file.exists() and not any(
        (run / RESULTS_FILE).exists() for run in (output / RUNS).children()
    ):
        raise UserError(
            f"{file} was not written by `csj run`; choose another output, or add --force."
        )


def run_recipe(recipe: Recipe, nodes: list[Node], session: Session) -> Record:
    with closing(session):
        output, cache_dir = folders(recipe, session.runtime)
        hardware = check_machines(
            session, inputs_of(nodes), wishes_of(nodes), output=output, cache_dir=cache_dir
        )
        planner = Planner(nodes, Store(output), cache_dir, hardware, session.map)
        planner.check_needs(nodes)  # before a long scan
        run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S.%f}-{uuid.uuid4().hex[:4]}"
        scratch = output / ".scratch" / run_id
        engine = Engine(planner, scratch, recipe.run.retries, say)
        describe = engine.describe_run = partial(_describe, recipe, engine, run_id, time.time())
        engine.run_id = run_id
        for account in planner.accounts():
            say(as_paragraph(account))
        if names := [f"'{node.name}'" for node in planner.without_labels]:
            say(f"The videos have no labels, so the run goes on without {', '.join(names)}.")
        if own := nodes[0].own_weights:
            say(f"The weights are {own}.")
        _name_overruled(nodes)
        _name_idle_methods(nodes)
        _name_left_out(engine)

        def record(**ending: Any) -> Record:
            works = [work for work in list(engine.works.values()) if work.is_finished]
            entries = {work.node.name: work.entry(planner.store) for work in works}
            written = Record(output, describe() | ending, entries)
            mark_in_use(cache_dir, run_id, is_in_use=not ending)
            written.write()
            return written

        record()  # an output that cannot be written shows now
        try:
            if engine.ready():
                _execute(engine, session, Progress(engine, record))
        finally:
            for work in engine.works.values():
                if not work.is_finished:
                    work.status, work.error = "skipped", "the run was interrupted"
            scratch.delete()
            try:
                final = record(finished=time.time(), interrupted=engine.stopping)
            except OSError as error:  # a full disk has usually failed a node first, which says more
                causes = [work.error for work in engine.works.values() if work.status == "failed"]
                raise UserError(
                    causes[0] if causes else f"Cannot write the results to {output}: {error}"
                ) from error
        return final


def inputs_of(nodes: list[Node]) -> set[str]:
    datasets = (node.kind.data(node.config) for node in nodes)
    files = {file for node in nodes if (file := node.weights_file(node.config))}
    files = {file for file in files if not is_published(file)}  # only the driver reads those
    return files | {data.root for data in datasets if data and data.root}


def wishes_of(nodes: list[Node]) -> set[Wish]:
    return {wish_of(node.kind, node.config) for node in nodes if node.kind.device}


def check_machines(
    session: Session, inputs: set[str], wishes: set[Wish], **writable: Location
) -> Hardware:
    """Brings the machines, checks that each has the inputs and folders, and says what they are."""
    readable = [Location.of(place) for place in sorted(inputs)]
    for place in readable:
        if not place.exists():
            raise UserError(f"There is no folder {place}; check the dataset's root.")
    if session.runtime != "cluster":
        return this_machine(session.runtime)
    from csj_ray.runtime.preflight import Preflight, check_lasting

    for setting, folder in writable.items():
        check_lasting(setting, folder)
    session.start()
    session.preflight = Preflight(readable, writable, list(wishes))
    session.preflight.check()  # before any more are paid for
    session.autoscaler.gather(list(wishes))
    return session.preflight.survey()


def _execute(engine: Engine, session: Session, progress: Progress) -> None:
    with ExitStack() as stack:
        if session.runtime != "debug":
            session.start()  # first, since Ray sets a signal handler of its own
        stack.enter_context(_stopping_gently(engine))
        stack.enter_context(progress)
        if session.runtime == "debug":
            _run_in_order(engine)
        else:
            from csj_ray.runtime.tuner import run_with_tune

            run_with_tune(engine, session)


def _run_in_order(engine: Engine) -> None:
    while not engine.is_over:
        if work := engine.next_work():
            job = engine.job(work)
            engine.finish(work, guarded(job, partial(execute, job, map)))
        elif not engine.is_over:
            time.sleep(0.5)  # another run holds what is left


@contextmanager
def _stopping_gently(engine: Engine) -> Iterator[None]:
    """Ctrl-C and SIGTERM ask for a checkpoint. A second one stops at once."""

    def ask_to_stop(*_: object) -> None:
        if engine.stopping:
            raise KeyboardInterrupt
        engine.stop()
        os.write(2, b"\nStopping after a checkpoint; press Ctrl-C again to stop at once.\n")

    is_main = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, ask_to_stop)
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _describe(recipe: Recipe, engine: Engine, run_id: str, started: float) -> dict[str, Any]:
    own = engine.planner.nodes[0].own_weights
    return {
        "id": run_id,
        own_weights.ENTRY: own and engine.planner.store.relative(own),
        "recipe": recipe.name,
        "description": recipe.run.description,
        "overrides": list(recipe.words),
        "sweep": recipe.sweep,
        "weights": sorted({f for n in engine.planner.nodes if (f := n.weights_file(n.config))}),
        "cache_dir": str(engine.planner.cache_dir),
        "scale": recipe.run.scale,
        "runtime": engine.planner.hardware.runtime,
        "started": started,
        "updated": time.time(),
        "finished": None,
        "interrupted": False,
        "tables": {name: asdict(table) for name, table in recipe.run.tables.items()},
        "nodes": {w.node.name: w.state(engine.planner.store) for w in list(engine.works.values())},
    }


def _name_overruled(nodes: list[Node]) -> None:
    overruled = {
        f"{key}={value}": None
        for node in nodes
        for key, value in node.variant.typed.items()
        if key.startswith("model.") and node.pinned.get(key, value) != value
    }
    for setting in overruled:
        say(f"{setting} is not used where weights are loaded, since they decide the model.")


def _name_idle_methods(nodes: list[Node]) -> None:
    running = {name for node in nodes for name in node.config.method.split("+")}
    if not running <= (ours := declared("METHODS").keys()):
        return  # a user's own method may read any settings
    for key in dict.fromkeys(key for node in nodes for key in node.variant.typed):
        if (method := key.partition(".")[0]) in ours - running:
            say(f"{key} is not used, since no node has method={method}.")


def _name_left_out(engine: Engine) -> None:
    left_out = {each.path: each.reason for job in engine.known.values() for each in job.left_out}
    for path, reason in list(left_out.items())[:LEFT_OUT_NAMED]:
        say(f"Left out: {path} ({reason})")
    if len(left_out) > LEFT_OUT_NAMED:
        say(f"Left out: {len(left_out):,} videos in all; `csj scan` lists them.")
