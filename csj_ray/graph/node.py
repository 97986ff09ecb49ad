"""One node of the graph: its settings, and what it takes from its ancestors."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field

from csj_ray.config.graph import SearchConfig
from csj_ray.config.network import ModelConfig
from csj_ray.config.recipe import Variant
from csj_ray.config.schema import Config
from csj_ray.config.validation import Values, defaults, flattened, with_epochs_in_force
from csj_ray.errors import UserError
from csj_ray.graph.own_weights import Found
from csj_ray.nodes.kind import Kind, find_kind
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
    caches: list[Node]  # its ancestors that store frames
    searches: list[Node]  # its ancestors that search or decide, and whose settings it takes
    nearest: dict[str, Node]  # its nearest ancestor of each kind; a later parent's comes first
    config: Config = field(default_factory=Config)  # before any search has a winner
    identity: str = ""  # its key as far as that is known without the data
    stands_for: list[Values] = field(default_factory=list)  # {"node", "point"}, for each merged one
    own_weights: Location | None = None  # the encoder that the graph takes from its own output
    first_draw: Values = field(default_factory=dict)  # of its search

    @property
    def inputs(self) -> dict[str, Node]:
        """The ancestors whose folders it reads."""
        return {kind: self.nearest[kind] for kind in self.kind.reads if kind in self.nearest}

    @property
    def network_from(self) -> Node | None:
        """The ancestor whose network it starts from, or runs as it is."""
        givers = (each for each in self.inputs.values() if each.kind.gives_weights)
        return self.weights_from or next(givers, None)

    @property
    def candidates(self) -> dict[str, Node]:
        """The parents that it compares, by their names in the recipe."""
        givers = [p for p in self.parents if p.kind.gives_weights and self.kind.compares_parents]
        return {parent.stands_for[0]["node"]: parent for parent in givers}

    @property
    def undecided(self) -> tuple[str, ...]:
        """Those that its kind settles which are at their defaults, or as weights gave them."""
        if not self.kind.settles:
            return ()
        variant = self.variant
        usual, written = (flattened(values) for values in (defaults(), variant.values))
        chosen = {*variant.typed, *variant.scaled, *self.changes}
        chosen |= {key for key in self.kind.settles if written.get(key) != usual.get(key)}
        chosen |= {
            f"{key[:-6]}max_steps" for key, n in written.items() if n and key.endswith(".epochs")
        }
        return tuple(k for k in self.kind.settles if k in self.pinned or k in usual.keys() - chosen)

    def settings(self, found: Values) -> Config:
        """Its checked settings, with some that a search has found or is trying."""
        config = self.variant.settings(self.changes, self.pinned | with_epochs_in_force(found))
        self.kind.check_settings(config)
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
            and cache.kind.settings(cache.config) == cache.kind.settings(config)
            for cache in self.caches
        )


def make_node(
    name: str,
    variant: Variant,
    parents: list[Node],
    merged: dict[str, Node],
    find_weights: Callable[[str], Found],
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
        caches=[c for p, k in lines for c in [*p.caches, k] if c.kind.stores_frames],
        searches=[s for p, k in lines for s in [*p.searches, k] if s.search or s.kind.settles],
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
    return node


def _takes_file(node: Node) -> bool:
    """A cache takes no weights, but must hold frames of the size that they expect."""
    file = node.config.weights
    is_for_it = node.kind.stores_frames or bool(node.weights_file(node.config))
    return is_for_it and file not in (None, "random")


def _stored_settings(node: Node, weights: Found) -> Values:
    """A file of weights decides the model, and the clip settings that nobody has chosen."""
    model = {f"model.{name}": value for name, value in asdict(weights.model).items()}
    stored = model | flattened({"clip": weights.clip.of_encoder()})
    usual, written = asdict(Config().clip), node.variant.values["clip"]
    chosen = {f"clip.{name}" for name in usual if written[name] != usual[name]}
    chosen |= {key for key in (*node.variant.typed, *node.changes) if key.startswith("clip.")}
    return {key: value for key, value in stored.items() if key not in chosen} | {
        "weights": weights.name
    }


def _check_model(config: Config) -> None:
    if (model := config.model).name != ModelConfig.name or model.options:
        from csj_ray.models.backbone import backbone_class  # torch is slow to import

        backbone_class(model.name).check_settings(model, config.clip)


def _check(node: Node) -> None:
    if node.weights_from and node.weights_from.config.model != node.config.model:
        raise UserError(
            f"`model` differs from that of '{node.weights_from.name}', whose weights it takes."
        )
    if "model" in node.kind.settings(node.config):
        _check_model(node.config)
        if (giver := node.weights_from) and "model" not in giver.kind.shared:
            raise UserError(
                f"`model` does not describe the network of '{giver.name}'; run that first, and "
                "name its encoder as `weights`."
            )
    is_unused = node.kind.gives_weights and not node.kind.takes_weights
    if is_unused and node.own.get("weights") not in (None, "random"):
        raise UserError(f"a `{node.kind_name}` node cannot start from weights; leave them out.")
    if node.kind.reads and not node.inputs:
        kinds = " or ".join(f"`{kind}`" for kind in node.kind.reads)
        raise UserError(f"a `{node.kind_name}` node needs a {kinds} node among its ancestors.")
    if node.kind.compares_parents and len(node.candidates) < 2:
        raise UserError(f"a `{node.kind_name}` node needs two or more parents that give weights.")
    if node.search:
        node.first_draw = _check_search(node)


def _check_search(node: Node) -> Values:
    """Tries the first draw, so that a misspelt setting is an error before the launch."""
    from csj_ray.graph.search import Search  # it imports Ray

    assert node.search is not None
    if not node.kind.device or node.kind.settles:
        raise UserError(f"a `{node.kind_name}` node has nothing to search.")
    if node.search.rungs > 1 and not node.kind.schedule(node.config):
        raise UserError(f"a `{node.kind_name}` node does not train, so it can have only one rung.")
    values = Search(node.search, node.config.seed).suggest("check") or {}
    for key in values:
        if key.partition(".")[0] in ("data", "evaluate_on", "validation_share"):
            raise UserError(f"trials with different {key} cannot be compared; sweep it instead.")
    if node.settings(values).has_few_labels and node.kind.takes_few_labels:
        raise UserError(
            "a search chooses by the labels of all validation videos, so it cannot have few "
            "labels; remove the search, or set the node's labels_per_class and label_share to null."
        )
    giver = node.weights_from
    while giver:
        is_supervised = giver.kind.takes_weights and not giver.kind.pretrains
        is_supervised = is_supervised and giver.config.data == node.config.data
        if is_supervised and giver.config.evaluate_on == "test" and not giver.search:
            raise UserError(
                f"'{giver.name}' trains on the labels of the videos that the search would score; "
                "give it evaluate_on: validation."
            )
        giver = giver.weights_from
    return values
