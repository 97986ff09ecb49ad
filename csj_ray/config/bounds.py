"""Ranges for settings. Pydantic reads them from the fields' metadata when a recipe is loaded."""

from dataclasses import Field, field
from types import MappingProxyType
from typing import Any


def count(default: int | None, least: int = 1) -> Any:
    return field(default=default, metadata={"ge": least})


def positive(default: float | None) -> Any:
    return field(default=default, metadata={"gt": 0})


def between(default: float | None, least: float, most: float | None = None) -> Any:
    return field(default=default, metadata={"ge": least, "le": most})


def idle(setting: Any) -> Any:
    """It has no bearing on a result, so it is in no key."""
    return _marked(setting, "idle")


def added(setting: Any) -> Any:
    """It is newer than some stored results, which were computed with its default."""
    return _marked(setting, "added")


def _marked(setting: Any, mark: str) -> Any:
    setting = setting if isinstance(setting, Field) else field(default=setting)
    setting.metadata = MappingProxyType({**setting.metadata, mark: True})
    return setting
