"""Turns flipping off for datasets in which a mirror image may be of another class."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from csj_ray.config.schema import Config
from csj_ray.datasets import Dataset
from csj_ray.datasets.names import words

# Toolkits' lists number its classes, and pretraining has none, so it is known by name too.
_SOMETHING_SOMETHING = re.compile(r"(?i)something.?something|(?<![a-z])(sth|ss)[-_]?v[12](?!\d)")
_MIRRORED = {"left": "right", "right": "left"}


def with_flipping_settled(config: Config, data: Any) -> Config:
    if config.clip.flip is None and isinstance(data, Dataset) and _tells_left_from_right(data):
        return replace(config, clip=replace(config.clip, flip=False))
    return config


def has_mirrored_classes(classes: Iterable[str]) -> bool:
    """Whether two names differ only by left and right."""
    names = {tuple(re.findall(r"[^\W_]+", words(name))) for name in classes}
    mirrored = {name: tuple(_MIRRORED.get(word, word) for word in name) for name in names}
    return any(other != name and other in names for name, other in mirrored.items())


def _tells_left_from_right(data: Dataset) -> bool:
    firsts = (videos.rows["path"][0].as_py() for videos in data.splits.values() if len(videos))
    names = (data.layout, *data.root.path.split("/")[-2:], *data.lists, *firsts)
    return any(map(_SOMETHING_SOMETHING.search, names)) or has_mirrored_classes(data.classes)
