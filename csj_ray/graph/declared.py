"""Checks and orders the nodes and tables as a recipe declares them."""

import re
from graphlib import CycleError, TopologicalSorter

from csj_ray.config.graph import NodeConfig
from csj_ray.config.schema import RunConfig
from csj_ray.errors import UserError, suggestion
from csj_ray.nodes.kind import find_kind


def parents_of(declared: dict[str, NodeConfig], name: str) -> list[str]:
    """A node that ends the run takes every other, or else those it names with their ancestors."""
    node = declared[name]
    if not find_kind(node.kind).ends_run:
        return node.parents
    shown = list(node.parents) or [n for n in declared if not find_kind(declared[n].kind).ends_run]
    for each in shown:
        shown += [parent for parent in declared[each].parents if parent not in shown]
    return shown


def in_order(declared: dict[str, NodeConfig], only: str | None) -> list[str]:
    if not declared:
        raise UserError(
            "The recipe has no `nodes`; add some, or build on a recipe with `defaults`."
        )
    for name, node in declared.items():
        if not re.fullmatch(r"[\w+-]+", name):
            raise UserError(f"'{name}' cannot name a node; use letters, digits, _, + and -.")
        kind = find_kind(node.kind)
        if kind.summarises and not kind.ends_run and not node.parents:
            raise UserError(f"The node '{name}' is a {node.kind}, so it needs parents.")
        for parent in node.parents:
            if parent not in declared:
                raise UserError(
                    f"The node '{name}' has no parent '{parent}'; {suggestion(parent, declared)}"
                )
            if find_kind(last := declared[parent].kind).ends_run:
                raise UserError(
                    f"The {last} '{parent}' comes last, so it cannot be a parent of '{name}'."
                )
    try:
        order = list(
            TopologicalSorter(
                {name: parents_of(declared, name) for name in declared}
            ).static_order()
        )
    except CycleError as error:
        raise UserError(f"The nodes depend on each other: {' -> '.join(error.args[1])}.") from None
    if only is None:
        return order
    if (last := only.partition("[")[0]) not in declared:
        raise UserError(f"The recipe has no node '{last}'; {suggestion(last, declared)}")
    wanted = {last}
    for name in reversed(order):
        wanted.update(parents_of(declared, name) if name in wanted else [])
    return [name for name in order if name in wanted]


def check_tables(run: RunConfig) -> None:
    for title, table in run.tables.items():
        width = len(table.columns)
        if table.plot and width < 2:
            raise UserError(f"The table '{title}' needs two columns to be plotted.")
        for row in table.rows:
            if len(row.nodes) not in (0, 1, width) or len(row.paper) not in (0, width):
                raise UserError(f"The row '{row.label}' of '{title}' does not fit {width} columns.")
            for name in row.nodes:
                if name is not None and name not in run.nodes:
                    hint = suggestion(name, run.nodes)
                    raise UserError(f"The table '{title}' names no node '{name}'; {hint}")
