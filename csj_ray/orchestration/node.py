"""One node of the graph: its settings, and what it takes from its ancestors."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from csj_ray.config.graph import SearchConfig
from csj_ray.config.recipe import Variant
from csj_ray.config.schema import Config
from csj_ray.config.validation import Values, flattened, with_epochs_in_force
from csj_ray.errors import UserError
from csj_ray.nodes.kind import Kind
from csj_ray.nodes.kinds import find_kind
from csj_ray.storage import Location


@dataclass(eq=False)
class Node:
    name: str
    kind_name: str
    kind: Kind
    variant: Variant
    own: Values  # dotted: its `set`
    changes: Values  # that, on top of its parents'
    pinned: Values  # what a file of weights decides; not even a scale changes it
    search: SearchConfig | None
    parents: list[Node]
    weights_from: Node | None  # the parent whose encoder it starts from
    caches: list[Node]  # its ancestors of the kind `cache`
    searches: list[Node]  # its ancestors that search, and whose winners' settings it takes
    nearest: dict[str, Node]  # its nearest ancestor of each kind; a later parent's comes first
    config: Config = field(default_factory=Config)  # before any search has a winner
    identity: str = ""  # like its key, but known without the data
    stands_for: list[Values] = field(default_factory=list)  # {"node", "point"}, for each merged one
    own_weights: Location | None = None  # the encoder that the graph takes from its own output
    first_draw: Values = field(default_factory=dict)  # of its search

    @property
    def inputs(self) -> dict[str, Node]:
        """The ancestors whose folders it reads."""
        return {kind: self.nearest[kind] for kind in self.kind.reads if kind in self.nearest}

    def settings(self, found: Values) -> Config:
        """Its checked settings, with some that a search has found or is trying."""
        config = self.variant.settings(self.changes, self.pinned | with_epochs_in_force(found))
        self.kind.check(config)
        return config

    def inherited(self, winners: Iterable[Values]) -> Values:
        """What it takes of the winning settings of its `searches`."""
        return {k: value for each in winners for k, value in each.items() if k not in self.own}

    def weights_file(self, config: Config) -> str | None:
        if not self.kind.takes_weights or self.weights_from or config.weights == "random":
            return None
        return config.weights

    def is_cached(self, config: Config) -> bool:
        """Whether one of its caches holds its videos at its size."""
        return any(
            cache.config.data == self.kind.data(config)
            and cache.kind.decides(cache.config) == cache.kind.decides(config)
            for cache in self.caches
        )


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def make_node(
    name: str,
    variant: Variant,
    parents: list[Node],
    merged: dict[str, Node],
    find_weights: Callable[[str], Location],
) -> Node:
    """`parents` are as declared, with their own changes; the node keeps those they merged into."""
    spec = variant.run.nodes[name]
    kind, own = find_kind(spec.kind), with_epochs_in_force(flattened(spec.set))
    inherited = {} if kind.summarises else {k: v for p in parents for k, v in p.changes.items()}
    has_own_start = "weights" in own or variant.values["weights"] == "random"
    givers = [
        p for p in parents if p.kind.gives_weights and kind.takes_weights and not has_own_start
    ]
    # A node that runs an ancestor's network has that network's settings.
    pinners = givers or [p for p in parents if p.kind_name in kind.reads]
    kept = [merged[parent.identity] for parent in parents]
    lines = list(zip(parents, kept, strict=True))
    node = Node(
        name,
        spec.kind,
        kind,
        variant,
        own,
        changes=inherited | own,
        pinned=pinners[0].pinned if pinners else {},
        search=spec.search,
        parents=kept,
        weights_from=merged[givers[0].identity] if givers else None,
        caches=[c for p, k in lines for c in [*p.caches, k] if c.kind_name == "cache"],
        searches=[s for p, k in lines for s in [*p.searches, k] if s.search],
        nearest={k: v for p in parents for k, v in p.nearest.items()}
        | {k.kind_name: k for k in kept},
    )
    try:
        node.config = node.settings({})
        if _takes_file(node):
            node.pinned = _stored_settings(node, find_weights(str(node.config.weights)))
            node.config = node.settings({})
        _check(node)
    except UserError as error:
        raise UserError(
            f"In the node '{name}', {error}" if own or spec.search else str(error)
        ) from None
    node.identity = _identity(node)
    return node


def _takes_file(node: Node) -> bool:
    """A cache takes no weights, but must hold frames of the size that they expect."""
    file = node.config.weights
    is_for_it = node.kind_name == "cache" or bool(node.weights_file(node.config))
    return is_for_it and file not in (None, "random")


def _stored_settings(node: Node, file: Location) -> Values:
    """A file of weights decides the model, and the clip settings that nobody has chosen."""
    from csj_ray.models.weights import Weights  # torch is slow to import

    weights = Weights.read(file)
    weights.backbone()  # a tensor that does not fit is an error now, not after the launch
    stored = flattened({"model": asdict(weights.model), "clip": asdict(weights.clip)})
    usual, written = asdict(Config().clip), node.variant.values["clip"]
    chosen = {f"clip.{name}" for name in usual if written[name] != usual[name]}
    chosen |= {key for key in (*node.variant.typed, *node.changes) if key.startswith("clip.")}
    return {key: value for key, value in stored.items() if key not in chosen} | {
        "weights": str(file)
    }


def _check(node: Node) -> None:
    if node.weights_from and node.weights_from.config.model != node.config.model:
        raise UserError(
            f"`model` differs from that of '{node.weights_from.name}', whose weights it takes."
        )
    is_unused = node.kind.gives_weights and not node.kind.takes_weights
    if is_unused and node.own.get("weights") not in (None, "random"):
        raise UserError(f"a `{node.kind_name}` node cannot start from weights; leave them out.")
    if node.kind.reads and not node.inputs:
        kinds = " or ".join(f"`{kind}`" for kind in node.kind.reads)
        raise UserError(f"a `{node.kind_name}` node needs a {kinds} node among its ancestors.")
    if node.search:
        from csj_ray.orchestration.search import check_search  # it imports Ray

        node.first_draw = check_search(node)


def _identity(node: Node) -> str:
    if node.kind_name == "report":  # one serves the whole sweep
        return digest(["report", node.name])
    kind, config = node.kind, node.config
    data = kind.data(config)
    return digest(
        [
            node.kind_name,
            kind.decides(config),
            (schedule := kind.schedule(config)) and schedule.floor,
            data and asdict(data),
            kind.device and (config.compute.device, config.compute.precision),
            node.weights_from.identity if node.weights_from else node.weights_file(config),
            node.is_cached(config),
            node.search and asdict(node.search),
            [each.identity for each in (*node.inputs.values(), *node.searches)],
            kind.summarises and [parent.identity for parent in node.parents],
        ]
    )
