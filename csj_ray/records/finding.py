"""Finds the run, the node and the file that a user means in an output."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from csj_ray.errors import UserError, suggestion
from csj_ray.records import RESULTS_FILE, RUNS, Record, read_record, run_ids
from csj_ray.storage import Location

ENCODER = "encoder"  # the node that stands for its run
_STAND_INS = {ENCODER: "pretrain", "finetune": "probe"}  # where the usual node is not there
_NAMED = 20  # nodes in a message


class Wanted(NamedTuple):
    file: str  # in a node's folder
    usual: str  # the node to take, where several have it
    what: str  # for messages
    fits: Callable[[Location], bool] = Location.exists


def declared_name(name: str) -> str:
    """A node's name in the recipe: "probe" of "probe[seed=1]#3"."""
    return re.split(r"[\[#]", name)[0]


def split_run(place: Location, run: str | int | None = None) -> tuple[Location, str | None]:
    """The output and the id of a run, if `run` names one or `place` is OUTPUT/runs/RUN."""
    is_a_runs_folder = (
        place.parent.name == RUNS
        and (place.parent.parent / RESULTS_FILE).exists()
        and not (place / RUNS).exists()  # outputs are often kept in a folder called runs
        and not place.info().is_file
    )
    if is_a_runs_folder and run is not None:
        raise UserError(f"{place} already names a run; leave out --run.")
    if is_a_runs_folder:
        place, run = place.parent.parent, place.name
    return place, None if run is None else _run_id(place, str(run))


def _run_id(output: Location, run: str) -> str:
    ids = run_ids(output)
    known = {str(number): each for number, each in enumerate(ids, 1)} | {i: i for i in ids}
    if run in known:
        return known[run]
    if not run.isdigit() and len(found := [each for each in ids if each.startswith(run)]) == 1:
        return found[0]
    raise UserError(
        f"{output} holds no run '{run}'; give an id, or a number from 1 to {len(ids)}, as "
        "`csj runs` lists them."
    )


def find_run(source: str | os.PathLike[str], run: str | int | None = None) -> Record:
    """The chosen run of an output, or else its latest."""
    return read_record(*split_run(Location.of(source), run))


def chosen_runs(source: str, runs: Collection[str]) -> tuple[Location, list[str]]:
    """The output, and the ids that `source` or `--run` choose in it, which may be none."""
    place = Location.of(source)
    found = [split_run(place, run) for run in runs] or [split_run(place)]
    return found[0][0], [run_id for _, run_id in found if run_id]


def with_nodes(record: Record, names: Collection[str]) -> Record:
    """As if the run had had no others."""
    nodes = {name: node for name, node in record.run["nodes"].items() if name in names}
    results = {name: record.results[name] for name in nodes if name in record.results}
    return Record(record.output, record.run | {"nodes": nodes}, results)


def matching(names: Collection[str], chosen: Collection[str], where: object) -> list[str]:
    """The nodes that `--node` chooses, or all. A name in the recipe stands for its whole sweep."""
    known = {*names, *map(declared_name, names)}
    for name in chosen:
        if name not in known:
            raise UserError(f"{where} has no node '{name}'; {suggestion(name, known)}")
    return [name for name in names if not chosen or {name, declared_name(name)} & set(chosen)]


def find_in_output(
    output: Location, wanted: Wanted, run_id: str | None = None, node: str | None = None
) -> Location:
    """From the run of that id, or else from the latest that has such a file."""
    others: set[str] = set()
    for results in [output / RUNS / run_id / RESULTS_FILE] if run_id else _newest_first(output):
        files = _files(output, results, wanted)
        if chosen := _choose(output, files, node, wanted):
            if not run_id and results.parent != output:
                _mention(
                    f"Taking '{chosen}' from the earlier run {results.parent.name} in {output}."
                )
            return files[chosen]
        others |= files.keys()
    where = f"the run {run_id} in {output}" if run_id else str(output)
    if node is not None and others:
        raise UserError(
            f"There is no node '{node}' with {wanted.what} in {where}; {suggestion(node, others)}"
        )
    raise UserError(f"No finished node of {where} has {wanted.what}; name a file.")


def _newest_first(output: Location) -> Iterator[Location]:
    yield output / RESULTS_FILE
    for folder in reversed((output / RUNS).children()):
        if (folder / RESULTS_FILE).exists():
            yield folder / RESULTS_FILE


def _files(output: Location, results: Location, wanted: Wanted) -> dict[str, Location]:
    try:
        files = {
            name: output / entry["folder"] / wanted.file
            for name, entry in results.read_json().items()
            if entry["status"] == "done"
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{results} is not the results of `csj run`; name a file.") from error
    return {name: file for name, file in files.items() if wanted.fits(file)}


def _choose(
    output: Location, files: dict[str, Location], node: str | None, wanted: Wanted
) -> str | None:
    for choice in [node] if node else [wanted.usual, _STAND_INS.get(wanted.usual)]:
        if choice in files:
            return choice
        if names := [name for name in files if declared_name(name) == choice]:
            break
    else:
        names = [] if node else list(files)
    if len(names) > 1:
        listed = ", ".join(names[:_NAMED]) + " and more" * (len(names) > _NAMED)
        raise UserError(f"{output} has {wanted.what} in {listed}; choose one with --node.")
    return names[0] if names else None


@cache
def _mention(sentence: str) -> None:
    """Once, though each node of a graph may ask for the same file."""
    print(sentence, file=sys.stderr)
