"""Records of runs with made-up scores, built from real recipes by the real graph."""

import time
from dataclasses import asdict

import yaml

from csj_ray.config.recipe import load_recipe
from csj_ray.graph.building import build_graph
from csj_ray.graph.work import Work
from csj_ray.nodes.store import Store
from csj_ray.records import Record
from csj_ray.storage import Location


def make_record(folder, recipe, words=(), metrics=lambda node: {"top1": 50.0}, **run):
    """`metrics` gives a node's, or None if it failed."""
    (folder / "mine.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    loaded, output = load_recipe(str(folder / "mine.yaml"), words), Location.of(folder / "output")
    results = {}
    for node in build_graph(loaded):
        found = metrics(node)
        work = Work(node, "done", result={"metrics": found})
        if found is None:
            work = Work(node, "failed", error="it broke")
        stored = {"key": node.identity, "folder": f"nodes/{node.kind_name}-{node.identity}"}
        results[node.name] = work.entry(Store(output)) | stored
    about = {
        "id": "1",
        "recipe": "mine",
        "description": loaded.run.description,
        "overrides": list(words),
        "scale": loaded.run.scale,
        "started": time.time(),
        "updated": time.time(),
        "finished": time.time(),
        "interrupted": False,
        "tables": {name: asdict(table) for name, table in loaded.run.tables.items()},
        "nodes": {
            name: {key: entry[key] for key in ("status", "kind", "parents", "folder")}
            for name, entry in results.items()
        },
    }
    return Record(output, about | run, results)


def recipe_with(*rows, title="Top-1", name="main", **nodes):
    table = {"title": title, "columns": [{"title": "UCF", "metric": "top1"}], "rows": list(rows)}
    return {"nodes": nodes or {"a": {"kind": "finetune"}}, "tables": {name: table}}
