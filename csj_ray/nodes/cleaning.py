"""Finds the files of an output that no run needs, and deletes them."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from csj_ray.errors import UserError
from csj_ray.nodes.cache_folder import QUIET_FOR, cache_parts, is_in_use
from csj_ray.nodes.store import claim, is_claimed
from csj_ray.records import RESULTS_FILE, Record, read_records, run_ids
from csj_ray.records.finding import matching
from csj_ray.storage import Location

OLD, PRUNED, UNNAMED = "Old checkpoints", "Pruned trials", "Nodes that no run names"
_NODE = re.compile(r".+-[0-9a-f]{20}")
_CHECKPOINT = re.compile(r"((?:[^/]+/)?checkpoints)/step-(\d+)\.safetensors")
_RESULT = re.compile(r"result(-at-.*)?\.json")


@dataclass(frozen=True)
class Spare:
    """What can go of one node, or of one part of a cache."""

    what: str
    folder: Location
    places: list[Location]  # files or folders
    bytes: int
    cache: Location | None = None  # that it is a part of

    def delete(self) -> bool:
        """False if a run has taken the node or the cache since it was looked at."""
        held = nullcontext() if self.cache else claim(self.folder)
        if held is None or (self.cache and is_in_use(self.cache)):
            return False
        with held:
            for place in self.places:
                place.delete()
        return True


class Survey:
    """`runs` (ids) and `nodes` narrow it to some nodes. What all runs need is kept in any case."""

    def __init__(self, output: Location, runs: Collection[str], nodes: Collection[str]) -> None:
        self.output, self.busy = output, list[Location]()
        self.records = [_whole(record) for record in read_records(output, run_ids(output))]
        live = [record for record in self.records if _may_be_running(record)]
        self._running = {node["folder"] for each in live for node in each.run["nodes"].values()}
        self._live_caches = {_cache_of(record) for record in live}
        self._weights = self._starting_weights()
        chosen = self._chosen(runs, nodes) if runs or nodes else None
        self.spare = [*self._of_nodes(chosen), *(self._of_caches() if chosen is None else [])]

    def _chosen(self, runs: Collection[str], nodes: Collection[str]) -> set[str]:
        named = [each.run["nodes"] for each in self.records if not runs or each.run["id"] in runs]
        kept = set(matching({name for each in named for name in each}, nodes, self.output))
        return {node["folder"] for each in named for name, node in each.items() if name in kept}

    def _starting_weights(self) -> list[Location]:
        """A run may have started from any checkpoint, and would need it to be run again."""
        names = {name for record in self.records for name in record.run.get("weights", [])}
        names |= {e["config"]["weights"] for each in self.records for e in each.results.values()}
        ours = (name for name in names if name and name.endswith(".safetensors"))
        return [Location.of(n) for n in ours if "://" not in n or not self.output.is_local]

    def _of_nodes(self, chosen: set[str] | None) -> Iterator[Spare]:
        is_pruned, nodes = self._named(), self.output / "nodes"
        # By its node's name and its own, since the output may have been moved.
        needed = {(file.path.rpartition("/nodes/")[2]) for file in self._weights}
        for name, files in _files_of_nodes(nodes).items():
            relative, folder = f"nodes/{name}", nodes / name
            if chosen is not None and relative not in chosen:
                continue
            what, paths = _spare_paths(files, is_pruned.get(relative))
            # A link may lead into another output, of whose runs nothing is known here.
            paths = [
                p for p in paths if f"{name}/{p}" not in needed and (folder / p).is_inside(nodes)
            ]
            if paths and (relative in self._running or is_claimed(folder)):
                self.busy.append(folder)
            elif paths:
                yield Spare(what, folder, [folder / p for p in paths], sum(files[p] for p in paths))

    def _named(self) -> dict[str, bool]:
        """The folders that some run names, and whether all such runs pruned them."""
        latest = self.output / RESULTS_FILE
        entries = list(latest.read_json().values()) if latest.exists() else []
        for record in self.records:
            entries += (record.run["nodes"] | record.results).values()
        named: dict[str, bool] = {}
        for entry in entries:
            is_pruned = "trial" in entry and entry.get("error", "").startswith("pruned")
            named[entry["folder"]] = named.get(entry["folder"], True) and is_pruned
        return named

    def _of_caches(self) -> Iterator[Spare]:
        caches = {_cache_of(record) for record in self.records}
        for cache in sorted(caches, key=str):
            parts = [
                Spare(what, place, [place], size, cache)
                for what, place, size in cache_parts(cache)
                if not any(file.is_inside(place) for file in self._weights)
            ]
            if parts and (cache in self._live_caches or is_in_use(cache)):
                self.busy.append(cache)
            else:
                yield from parts


def _whole(record: Record | UserError) -> Record:
    if isinstance(record, UserError):
        raise UserError(f"{record} Until then, nothing is cleaned: it may name any node.")
    return record


def _may_be_running(record: Record) -> bool:
    return not record.run["finished"] and time.time() - record.run["updated"] < QUIET_FOR


def _cache_of(record: Record) -> Location:
    """An older record does not say, and then only the output's own cache is sure to be ours."""
    return Location.of(record.run.get("cache_dir") or record.output / "cache")


def _files_of_nodes(nodes: Location) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for path, size, _ in nodes.walk() if nodes.exists() else ():
        name, _, inside = path.partition("/")
        if inside and size >= 0 and _NODE.fullmatch(name):
            found[name][inside] = size
    return dict(sorted(found.items()))


def _spare_paths(files: Collection[str], is_pruned: bool | None) -> tuple[str, list[str]]:
    """`is_pruned` is None for a node that no run names."""
    steps = {path: found for path in files if (found := _CHECKPOINT.fullmatch(path))}
    is_finished = "result.json" in files
    if is_pruned is None:
        others = [path for path in files if path not in steps]
        is_kept = any(_RESULT.fullmatch(path) or path.endswith(".safetensors") for path in others)
        return UNNAMED, list(steps if is_kept else files)
    if is_pruned and not is_finished:
        return PRUNED, list(steps)
    # The last one is kept to score the node again. An unfinished node may need any of its own.
    last = {found[1]: path for path, found in sorted(steps.items(), key=lambda s: int(s[1][2]))}
    return OLD, [path for path in steps if is_finished and path not in last.values()]
