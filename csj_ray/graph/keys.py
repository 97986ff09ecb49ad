"""The one hash that says whether two nodes are the same."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from csj_ray.config.schema import Config
from csj_ray.graph.node import Node
from csj_ray.video.cache.jpeg import CACHE_FORMAT


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def key_of(node: Node, config: Config, theirs: Callable[[Node], str], **inputs: Any) -> str:
    """`theirs` gives an ancestor's key. `inputs` stand for its data, precision and weights."""
    kind = node.kind
    if candidates := node.candidates:
        inputs["candidates"] = [(name, theirs(parent)) for name, parent in candidates.items()]
    if kind.settles:
        inputs["undecided"] = node.undecided
    return digest(
        {
            "kind": [node.kind_name, kind.version],
            "settings": kind.settings(config),
            "frames": (kind.stores_frames or node.is_cached(config)) and CACHE_FORMAT,
            "parents": [(name, theirs(source)) for name, source in node.inputs.items()]
            or (kind.summarises and [(parent.name, theirs(parent)) for parent in node.parents]),
            **inputs,
        }
    )


def key_before_data(node: Node) -> str:
    """For merging a sweep's nodes: the settings that name its inputs stand in for them."""
    kind, config, giver = node.kind, node.config, node.weights_from
    if kind.ends_run:
        return digest([node.kind_name, node.name])
    data, schedule = kind.data(config), kind.schedule(config)
    return key_of(
        node,
        config,
        lambda ancestor: ancestor.identity,
        data=data and asdict(data),
        precision=kind.device and (config.compute.device, config.compute.precision),
        weights=giver.identity if giver else node.weights_file(config),
        others=kind.other_weights(config),
        floor=schedule and schedule.floor,
        searches=[node.search and asdict(node.search), [each.identity for each in node.searches]],
    )
