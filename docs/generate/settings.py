"""The page of settings, from their dataclasses and the docstring under each field."""

import ast
import inspect
import json
from collections.abc import Iterator
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from csj_ray.config.schema import RunConfig
from csj_ray.config.training import Schedule
from csj_ray.config.validation import WholeConfig
from docs.generate.markdown import one_line, table

INTRODUCTION = """\
Give a setting on the command line, as in `csj run small train.lr=3e-4`, or in a
[recipe](../recipes.md). The defaults here apply where a recipe does not set its own, and
`results.json` records the values that each node ran with. `null` leaves a setting unset."""
TYPES = {int: "integer", float: "number", str: "text", bool: "true or false", NoneType: "null"}


@dataclass
class Setting:
    name: str
    values: str
    default: str
    meaning: str


@dataclass
class Group:
    prefix: str
    schema: type
    about: str
    settings: list[Setting]


def blocks() -> Iterator[str]:
    yield "# Settings"
    yield INTRODUCTION
    for title, schema in (("each node", WholeConfig), ("the whole run", RunConfig)):
        yield f"## Settings of {title}"
        for group in groups(schema):
            yield from _section(group)


def _section(group: Group) -> Iterator[str]:
    """A group that extends an earlier one lists only what differs."""
    settings, about = group.settings, group.about
    first = next(each for each in (*groups(WholeConfig), group) if _extends(group, each))
    if first.prefix != group.prefix:
        settings = [each for each in settings if each not in first.settings]
        anchor, name = first.prefix.replace(".", ""), first.prefix.rstrip(".")
        about += f" It has the settings of [`{name}`](#{anchor})"
        about += ", with these changes." if settings else "."
    if group.prefix:
        yield f"### `{group.prefix.rstrip('.')}`"
        yield about
    yield table(
        ("Setting", "Default", "Meaning"),
        [
            (f"`{group.prefix}{s.name}`", s.default, f"{s.meaning}<br>*{s.values}*")
            for s in settings
        ],
    )


def _extends(group: Group, other: Group) -> bool:
    return issubclass(group.schema, other.schema)


def groups(schema: type, prefix: str = "", about: str = "", usual: Any = None) -> list[Group]:
    """A dataclass's settings, and then those of each dataclass within it."""
    own, inner = [], []
    hints = get_type_hints(schema)
    for member in fields(schema):
        hint, meaning = hints[member.name], _meaning(schema, member.name)
        default = _default(member) if usual is None else getattr(usual, member.name)
        if nested := next(filter(is_dataclass, (hint, *get_args(hint))), None):
            index = {dict: "NAME.", list: "N."}.get(get_origin(hint), "")
            given = default if is_dataclass(default) else None
            text = meaning or one_line(nested.__doc__)
            inner.append((nested, f"{prefix}{member.name}.{index}", text, given))
        else:
            own.append(Setting(member.name, _values(hint, member), _shown(default), meaning))
    if isinstance(usual, Schedule) and not usual.epochs:
        about += (
            f" Unless you set `epochs` or `max_steps`, it trains for {usual.USUAL_EPOCHS} epochs,"
            f" and for at least {usual.FEWEST_STEPS:,} steps."
        )
    return [Group(prefix, schema, about, own), *(each for it in inner for each in groups(*it))]


def _meaning(schema: type, name: str) -> str:
    """A field that only changes a default keeps the description of its base class."""
    described = (_docstrings(each) for each in schema.__mro__[:-1] if each is not WholeConfig)
    return next((each[name] for each in described if name in each), "")


@cache
def _docstrings(schema: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(schema)).body
    return {
        ast.unparse(member.target): one_line(ast.literal_eval(below.value))
        for member, below in pairwise(definition.body)
        if isinstance(member, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _default(member: Field) -> Any:
    return member.default if member.default_factory is MISSING else member.default_factory()


def _shown(value: Any) -> str:
    if value is MISSING:
        return "required"
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def _values(hint: Any, member: Field | None = None) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return "; ".join(_values(part, member) for part in parts)
    if origin is Literal:
        return ", ".join(map(_shown, parts))
    if origin in (tuple, list):
        length = f" of {len(parts)}" if origin is tuple and ... not in parts else ""
        return f"list{length} ({_values(parts[0])})"
    if origin is dict:
        return "mapping"
    bounds = member.metadata if member and hint in (int, float) else {}
    words = {"gt": "above", "ge": "from", "le": "up to", "lt": "below"}
    limits = [
        f"{word} {bounds[key]:g}" for key, word in words.items() if bounds.get(key) is not None
    ]
    return " ".join([TYPES[hint], *limits])
