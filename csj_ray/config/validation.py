"""Turns plain values into typed settings, or into one sentence on what is wrong with them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, field, fields, is_dataclass, make_dataclass
from difflib import get_close_matches
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from csj_ray.config.schema import Config, RunConfig
from csj_ray.errors import UserError, suggestion
from csj_ray.features import declared

Values = dict[str, Any]

_SECTIONS = [(name, of, field(default_factory=of)) for name, of in declared("SETTINGS").items()]
WholeConfig: type[Config] = make_dataclass("WholeConfig", _SECTIONS, bases=(Config,))
WholeConfig.__module__ = __name__  # so that it pickles
_ADAPTERS = {Config: TypeAdapter[Any](WholeConfig), RunConfig: TypeAdapter[Any](RunConfig)}


def defaults() -> Values:
    return asdict(WholeConfig()) | asdict(RunConfig())


def validated[Settings: (Config, RunConfig)](
    schema: type[Settings], values: Mapping[str, Any]
) -> Settings:
    settings: Settings = _validated(_ADAPTERS[schema], values)
    return settings


def validated_custom(schema: type, values: Mapping[str, Any]) -> Any:
    """`custom`, as a user's own dataclass."""
    known = [f"custom.{member.name}" for member in fields(schema)]
    for key in sorted({f"custom.{name}" for name in values} - set(known)):
        hint = suggestion(key, known) if known else "it has no settings."
        raise UserError(f"The method has no setting '{key}'; {hint}")
    return _validated(TypeAdapter(schema), values, "custom")


def _validated(adapter: TypeAdapter[Any], values: Mapping[str, Any], *path: str) -> Any:
    try:
        return adapter.validate_python(values)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the thing to say.
        fault = min(error.errors(), key=lambda fault: fault["type"] == "missing")
        key = ".".join(map(str, (*path, *fault["loc"])))
        if fault["type"] == "unexpected_keyword_argument":
            raise unknown_setting(next(iter(flattened({key: fault["input"]})), key)) from None
        if fault["type"] == "missing":
            raise UserError(f"{key} is missing from the recipe.") from None
        complaint = fault["msg"].replace("Input should", "it should")
        complaint = "it is a group of settings" if fault["type"] == "dataclass_type" else complaint
        raise UserError(f"{key} is {fault['input']!r}, but {complaint}.") from None


def unknown_setting(key: str) -> UserError:
    parts = key.split(".")
    known = [*_keys(WholeConfig, parts), *_keys(RunConfig, parts)]
    # A right name in the wrong group is the nearest of all.
    moved = [name for name in known if name.rpartition(".")[2] == parts[-1]]
    if not get_close_matches(key, known, n=1, cutoff=0.85) and moved:
        return UserError(f"There is no setting '{key}'; did you mean '{moved[0]}'?")
    if not get_close_matches(key, known, n=1):
        return UserError(f"There is no setting '{key}'; docs/reference/settings.md lists them.")
    return UserError(f"There is no setting '{key}'; {suggestion(key, known)}")


def flattened(values: Mapping[str, Any], prefix: str = "") -> Values:
    """Nested values under dotted keys. Empty `options` stay, since they clear earlier ones."""
    flat: Values = {}
    for key, value in values.items():
        flat |= (
            flattened(value, f"{prefix}{key}.")
            if isinstance(value, dict) and (value or not str(key).endswith("options"))
            else {f"{prefix}{key}": value}
        )
    return flat


def overlaid(values: Values, changes: Mapping[str, Any]) -> Values:
    """A copy of nested `values`, with dotted `changes` made."""
    values = dict(values)
    for key, value in changes.items():
        *groups, name = key.split(".")
        inner = values
        for group in groups:
            inner[group] = dict(inner[group]) if isinstance(inner.get(group), dict) else {}
            inner = inner[group]
        inner[name] = value
    return values


def _keys(schema: Any, typed: list[str], prefix: str = "") -> Iterator[str]:
    """Every dotted key of a schema. Where the user chooses a name, it is the one they `typed`."""
    hints = get_type_hints(schema)
    for member in fields(schema):
        key, hint = prefix + member.name, hints[member.name]
        yield key
        if get_origin(hint) in (dict, list):
            key += "." + "".join(typed[key.count(".") + 1 :][:1])
        for inner in (hint, *get_args(hint)):
            if is_dataclass(inner):
                yield from _keys(inner, typed, f"{key}.")


def with_epochs_in_force(changes: Values) -> Values:
    """Whoever sets `epochs` also unsets a `max_steps` from further down, which would beat it."""
    sections = [key.removesuffix("epochs") for key in changes if key.endswith(".epochs")]
    return {f"{section}max_steps": None for section in sections} | changes
