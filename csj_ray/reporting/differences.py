"""The settings that tell nodes of the same name apart, from one run to another."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache

from csj_ray.config.validation import Values, WholeConfig, flattened
from csj_ray.features import declared
from csj_ray.records import Record
from csj_ray.reporting.page.details import DEFAULTS

FEW = 4  # of differing settings; past it, a node shows only those where it is not as most are

Settings = dict[str, str]  # under dotted keys, as the command line spells them


def settings_behind(record: Record) -> dict[str, Settings]:
    """Of each finished node: those that its kind reads, and those of its ancestors."""
    found: dict[str, Settings] = {}
    for name, entry in record.results.items():  # parents come first
        parents = [] if entry["kind"] == "report" else reversed(entry["parents"])
        above = {key: value for each in parents for key, value in found.get(each, {}).items()}
        found[name] = above | _own(entry)
    return found


def varying(group: Sequence[Settings]) -> list[str]:
    keys = dict.fromkeys(key for settings in group for key in settings)
    found = [key for key in keys if len(values_in(group, key)) > 1]
    # A published model brings dozens of options, and its name says it all.
    return [key for key in found if not ("weights" in found and key.startswith("model.options"))]


def telling_apart(group: Sequence[Settings]) -> list[Settings]:
    """For each of a group, enough of its settings to tell it from any that differ."""
    keys = varying(group)
    usual = {key: values_in(group, key).most_common(1)[0][0] for key in keys if len(keys) > FEW}
    return [
        {k: v for k in keys if (v := _value(each, k)) is not None and v != usual.get(k)}
        for each in group
    ]


def values_in(group: Sequence[Settings], key: str) -> Counter[str]:
    """Among those of the group that the setting bears on."""
    return Counter(value for each in group if (value := _value(each, key)) is not None)


def _value(settings: Settings, key: str) -> str | None:
    """A key that has no default, such as one under `custom`, is null where it is not given."""
    return settings.get(key, None if key in DEFAULTS else "null")


def _own(entry: Values) -> Settings:
    """An older run lacks the settings that were added since, and ran as their defaults do."""
    kind, method = entry["kind"], entry["config"].get("method")
    return _defaults(kind, method) | _read(entry["config"], _read_by(kind, method))


@cache
def _defaults(kind_name: str, method: str | None) -> Settings:
    return _read(asdict(WholeConfig()), _read_by(kind_name, method))


def _read(config: Values, read: set[str] | None) -> Settings:
    if read is None:
        return {key: _spelt(value) for key, value in flattened(config).items()}
    groups = {name.partition(".")[0] for name in read}
    return {
        key: _spelt(value)
        for key, value in flattened({k: v for k, v in config.items() if k in groups}).items()
        if key in read or key.partition(".")[0] in read
    }


@cache
def _read_by(kind_name: str, method: str | None) -> set[str] | None:
    """None for a user's own kind, which reading a record must not import."""
    if (kind := declared("KINDS").get(kind_name)) is None:
        return None
    optional = {
        ("data",): not kind.summarises,
        ("weights",): kind.takes_weights,
        ("compute.precision",): kind.device,
        ("evaluate_on", "validation_share"): "held_out" in kind.shared,
        ("method", method, "custom"): kind.pretrains and kind.gives_weights,
    }
    more = (name for names, applies in optional.items() if applies for name in names)
    return set(filter(None, [kind.section, *kind.shared, *more]))


def _spelt(value: object) -> str:
    if value is None or isinstance(value, bool | list | tuple | dict):
        return "null" if value is None else _as_json(value)
    return str(value)


_as_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
