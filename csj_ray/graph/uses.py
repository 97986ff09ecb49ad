"""What a recipe does with each dataset, which decides what is set aside and what is looked at."""

from dataclasses import dataclass, replace

from csj_ray.config.data import DataConfig
from csj_ray.config.schema import Config
from csj_ray.graph.node import Node
from csj_ray.nodes.kind import Kind, find_kind
from csj_ray.storage import Location

_ANY = "*"  # stands for the dataset of a node that is declared, but left out of this run


@dataclass(frozen=True)
class Uses:
    """The datasets' roots. `only` does not change them, so that it changes no node's videos."""

    scored: set[str]
    pretrained_on: set[str]

    @staticmethod
    def of(nodes: list[Node]) -> Uses:
        uses = Uses(set(), set())
        for node in nodes:
            if data := node.kind.data(node.config):
                is_tuned = bool(node.search) or node.config.evaluate_on == "validation"
                uses._add(node.kind, _root(data), is_tuned)
        present = {each["node"] for node in nodes for each in node.stands_for}
        for name, spec in nodes[0].variant.run.nodes.items():
            if name not in present and not (kind := find_kind(spec.kind)).summarises:
                uses._add(kind, _ANY, bool(spec.search))
        return uses

    def settled(self, data: DataConfig, config: Config) -> DataConfig:
        """A node's `data`, with what the user left open filled in."""
        roots = {_root(data), _ANY}
        if data.test_share is None and not roots & self.scored:
            data = replace(data, test_share=0)
        if data.unlisted is None and not roots & self.pretrained_on:
            data = replace(data, unlisted=False)
        if data.find_copies is None and config.evaluate_on == "validation":
            data = replace(data, find_copies=True)
        return data

    def _add(self, kind: Kind, root: str, is_tuned: bool) -> None:
        if kind.pretrains:
            self.pretrained_on.add(root)
        if is_tuned or not (kind.pretrains or kind.stores_frames):
            self.scored.add(root)


def _root(data: DataConfig) -> str:
    return str(Location.of(data.root)) if data.root else data.dataset
