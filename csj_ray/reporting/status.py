"""How the runs in an output are going, from the files that they keep writing."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from csj_ray.config.validation import Values
from csj_ray.records import RUN_FILE, RUNS, Record, read_record, run_ids
from csj_ray.records.finding import matching, with_nodes
from csj_ray.reporting.footing import scored_on
from csj_ray.storage import Location
from csj_ray.training.journal import read_progress

SILENCE = 60  # seconds, after which a driver is dead; a live one writes every 5, once Ray is up


def read_status(
    output: Location, chosen: Sequence[str] = (), nodes: Collection[str] = ()
) -> list[Values]:
    """Of the runs with the `chosen` ids, or of every live one, or else of the latest."""
    if not chosen:
        ids = run_ids(output)
        chosen = [each for each in ids if _is_live(_run(output, each))] or ids[-1:]
    records = [read_record(output, each) for each in chosen]
    kept = set(matching({name for each in records for name in each.run["nodes"]}, nodes, output))
    return [status_of(with_nodes(each, kept)) | {"state": _state(each)} for each in records]


def _run(output: Location, run_id: str) -> Values:
    """One damaged record must not hide the others."""
    with suppress(ValueError):
        return dict((output / RUNS / run_id / RUN_FILE).read_json())
    return {}


def _is_live(run: Values) -> bool:
    return not run.get("finished") and time.time() - run.get("updated", 0) < SILENCE


def _state(record: Record) -> str:
    run = record.run
    if not run["finished"]:
        return "running" if _is_live(run) else "died"
    if run["interrupted"]:
        return "stopped"
    failed = (e["status"] == "failed" and "trial" not in e for e in record.results.values())
    return "failed" if any(failed) else "finished"


def status_of(record: Record) -> Values:
    run, state, nodes = record.run, _state(record), {}
    for name, node in run["nodes"].items():
        entry = record.results.get(name, node)
        told = ("kind", "status", "reused", "metrics", "error", "log")
        nodes[name] = {key: entry[key] for key in told if key in entry}
        if entry["status"] == "done" and (split := scored_on(entry)):
            nodes[name]["scored_on"] = split
        if entry["status"] == "running":
            nodes[name]["progress"] = read_progress(record.output / entry["folder"])
            nodes[name]["status"] = "stopped" if state == "died" else "running"
    return {
        **{
            key: run[key] for key in ("id", "recipe", "overrides", "started", "updated", "finished")
        },
        "state": state,
        "counts": dict(Counter(node["status"] for node in nodes.values())),
        "nodes": nodes,
    }
