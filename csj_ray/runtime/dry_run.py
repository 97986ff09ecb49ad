"""What a run would do. It needs neither the data nor a cluster, but checks the data if it can."""

from typing import Any

from csj_ray.config.recipe import Recipe
from csj_ray.datasets.account import Account
from csj_ray.graph.node import Node
from csj_ray.graph.planner import Planner
from csj_ray.nodes.resources import device_and_precision, this_machine, workers_of
from csj_ray.nodes.store import Store, read_result
from csj_ray.runtime.runner import folders


def preview(
    recipe: Recipe, nodes: list[Node], runtime: str
) -> tuple[list[dict[str, Any]], list[Account]]:
    """A row for each node, and the accounts of the datasets that are there.

    `reused` is None where the key is not known: without the data, or from a search on.
    """
    output, cache_dir = folders(recipe, runtime)
    planner = Planner(nodes, Store(output), cache_dir, this_machine(runtime))
    known = planner.plan_ahead(lenient=True)
    if runtime != "cluster":  # whose machines are not known here
        planner.check_needs(node for node in known if known[node].videos)
    stale = planner.stale(known)
    rows = []
    for node in nodes:
        planned, config = known.get(node), node.config
        schedule = node.kind.schedule(config)
        rows.append(
            {
                "name": node.name,
                "kind": node.kind_name,
                "parents": [parent.name for parent in node.parents],
                "reused": planned
                and node not in stale
                and read_result(planned.job.folder) is not None,
                "data": planned and getattr(planned.job.data, "account", None),
                "key": planned and planned.key,
                "steps": planned.steps if planned else schedule and schedule.max_steps,
                "workers": workers_of(node.kind, config) if node.kind.device else 0,
                "device": device_and_precision(config, planner.hardware)[0]
                if node.kind.device
                else None,
            }
        )
    return rows, planner.accounts()
