"""A recipe's nodes at every point of its sweep, as one graph in which equal nodes are one."""

import json
from collections import Counter

from csj_ray.config.recipe import Recipe
from csj_ray.config.schema import FEW_LABELS
from csj_ray.config.validation import Values
from csj_ray.errors import UserError, suggestion
from csj_ray.graph.declared import check_tables, in_order, parents_of
from csj_ray.graph.keys import key_before_data
from csj_ray.graph.node import Node, make_node
from csj_ray.graph.own_weights import WeightsFinder
from csj_ray.nodes.kind import find_kind
from csj_ray.storage import Location, user_cache

MOST_NODES = 50_000


def build_graph(recipe: Recipe) -> list[Node]:
    """Parents come before their children."""
    declared = recipe.run.nodes
    order = in_order(declared, recipe.run.only)
    if (size := len(order) * len(recipe.variants)) > MOST_NODES:
        raise UserError(f"The sweep has {size:,} nodes, and the limit is {MOST_NODES:,}.")
    check_tables(recipe.run)
    merged: dict[str, Node] = {}
    finder = WeightsFinder(
        recipe.name, recipe.output, Location.of(recipe.run.cache_dir or user_cache())
    )
    for variant in recipe.variants:
        made: dict[str, Node] = {}
        for name in order:
            parents = [made[parent] for parent in parents_of(declared, name)]
            made[name] = node = make_node(name, variant, parents, merged, finder)
            node.identity = key_before_data(node)
            kept = merged.setdefault(node.identity, node)
            kept.stands_for.append({"node": name, "point": variant.point})
            if kept is not node and node.kind.ends_run:
                kept.parents += node.parents
    nodes = sorted(merged.values(), key=lambda node: node.kind.ends_run)
    for node in nodes:
        node.parents = list(dict.fromkeys(node.parents))
        node.own_weights = finder.own
    _name(nodes)
    _check_weights_are_used(recipe, nodes)
    _check_few_labels_are_used(recipe, nodes)
    _check_budget_is_used(recipe)
    return _with_ancestors(nodes, recipe.run.only) if "[" in (recipe.run.only or "") else nodes


def _name(nodes: list[Node]) -> None:
    """Adds to a node's name the swept values that make a difference to it."""

    def named(node: Node, point: Values) -> str:
        texts = (
            value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            for value in point.values()
        )
        swept = ",".join(f"{key}={text}" for key, text in zip(point, texts, strict=True))
        return str(node.stands_for[0]["node"]) + (f"[{swept}]" if swept else "")

    for node in nodes:
        points = [each["point"] for each in node.stands_for]
        node.name = named(
            node, {k: v for k, v in points[0].items() if all(p[k] == v for p in points)}
        )
    uses = Counter(node.name for node in nodes)
    for node in nodes:
        if uses[node.name] > 1:
            node.name = named(node, node.variant.point)


def _check_weights_are_used(recipe: Recipe, nodes: list[Node]) -> None:
    typed = (variant.typed.get("weights") for variant in recipe.variants)
    file = next((each for each in typed if each not in (None, "random")), None)
    if file and not any(node.weights_file(node.config) for node in nodes):
        raise UserError(
            f"No node of '{recipe.name}' would start from weights={file}; leave it out, or use "
            "a recipe such as `finetune`."
        )


def _check_few_labels_are_used(recipe: Recipe, nodes: list[Node]) -> None:
    """Nodes that `only` leaves out count too."""
    if any(find_kind(spec.kind).takes_few_labels for spec in recipe.run.nodes.values()):
        return
    given = [*(variant.values for variant in recipe.variants), *(node.own for node in nodes)]
    for name in (name for name in FEW_LABELS if any(values.get(name) for values in given)):
        sections = {node.kind.section: node.config for node in nodes if node.kind.section}
        own = (f"{s}.{name}" for s, config in sections.items() if hasattr(getattr(config, s), name))
        raise UserError(
            f"No node of '{recipe.name}' would use {name}; leave it out, or use "
            f"{next(own, 'a recipe such as `probe`')}."
        )


def _check_budget_is_used(recipe: Recipe) -> None:
    is_used = any("budget" in find_kind(spec.kind).shared for spec in recipe.run.nodes.values())
    if not is_used and "budget" in recipe.variants[0].typed:
        raise UserError(
            f"No node of '{recipe.name}' sizes itself to a budget; leave it out, or use `adapt`."
        )


def _with_ancestors(nodes: list[Node], only: str | None) -> list[Node]:
    wanted = {node for node in nodes if node.name == only}
    if not wanted:
        raise UserError(
            f"The sweep has no node '{only}'; {suggestion(str(only), (n.name for n in nodes))}"
        )
    for node in reversed(nodes):
        wanted.update(node.parents if node in wanted else [])
    return [node for node in nodes if node in wanted]
