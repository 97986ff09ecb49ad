"""Groups of settings, and what of them goes into a result's key."""

from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, Self, cast


class Section:
    """The settings that a feature owns."""

    NAME: ClassVar[str]  # in a recipe

    @classmethod
    def of(cls, config: object) -> Self:
        return cast(Self, getattr(config, cls.NAME))


def key_values(value: Any) -> Any:
    """A setting as a key holds it. A group's `in_effect` may drop what has no bearing.

    A setting that was `added` counts only once it is changed, so that stored results are found.
    """
    if not is_dataclass(value):
        return value
    found = {
        each.name: key_values(getattr(value, each.name))
        for each in fields(value)
        if not each.metadata.get("idle") and not _is_unchanged_addition(value, each)
    }
    return value.in_effect(found) if hasattr(value, "in_effect") else found


def unchanged_additions(group: Any) -> set[str]:
    return {each.name for each in fields(group) if _is_unchanged_addition(group, each)}


def _is_unchanged_addition(group: Any, member: Any) -> bool:
    return "added" in member.metadata and getattr(group, member.name) == _default(member)


def _default(member: Any) -> Any:
    return member.default_factory() if callable(member.default_factory) else member.default
