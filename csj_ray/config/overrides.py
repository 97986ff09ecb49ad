"""Reads `key=value` words in Hydra's grammar, and expands their sweeps."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from csj_ray.config.validation import flattened
from csj_ray.errors import UserError
from csj_ray.storage import Location

MOST_POINTS = 10_000  # in a sweep
# A path is text, whatever commas, brackets or accents it has.
PATH_KEY = re.compile(r"output|cache_dir|weights|.*\.teacher|.*\.root|.*\.annotations")


class Sweep(tuple[Any, ...]):
    """Several values of one setting, for `run`: `seed=Sweep(0, 1, 2)` is `seed=0,1,2`."""

    def __new__(cls, *values: Any) -> Sweep:
        return super().__new__(cls, values)


def parse_overrides(words: Sequence[str]) -> dict[str, list[Any]]:
    """Each key's values: one, or several for a sweep. A key's last mention counts."""
    parser = OverridesParser.create()
    choices: dict[str, list[Any]] = {}
    for word in words:
        key, equals, text = word.partition("=")
        key = key.lstrip("+")
        if not equals:
            raise UserError(f"'{word}' is not an override; write key=value.")
        if _is_text(key):
            choices[key] = list(map(_unquoted, _weights(text) if key == "weights" else [text]))
            continue
        try:
            override = parser.parse_override(word)
        except HydraException as error:
            raise UserError(
                f"Cannot read the override '{word}': {str(error).splitlines()[0]}."
            ) from None
        choices[key] = _values(override, word)
    if (points := math.prod(map(len, choices.values()))) > MOST_POINTS:
        raise UserError(f"The sweep has {points:,} points, and the limit is {MOST_POINTS:,}.")
    return choices


def as_words(overrides: Mapping[str, Any]) -> list[str]:
    """Python's values, nested or under dotted keys, as the command line would give them."""
    words = []
    for key, value in flattened(overrides).items():
        values = list(value) if isinstance(value, Sweep | range) else [value]
        if not values:
            raise UserError(f"The sweep of {key} has no values.")
        if len(values) > 1 and _is_text(key) and key != "weights":
            raise UserError(f"{key} cannot be swept; give it one value.")
        spell = partial(_path if _is_text(key) else _spelt, key)
        words.append(f"{key}={','.join(map(spell, values))}")
    return words


def sweep_points(choices: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """The values of the swept keys at each point. Without a sweep there is one, empty point."""
    swept = {key: values for key, values in choices.items() if len(values) > 1}
    return [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]


def _is_text(key: str) -> bool:
    return bool(PATH_KEY.fullmatch(key)) or key == "only"


def _unquoted(text: str) -> str | None:
    quoted = re.fullmatch(r"""(['"])(.*)\1""", text, re.DOTALL)
    return None if text in ("", "null") else quoted[2] if quoted else text


def _weights(text: str) -> list[str]:
    """Commas part them, unless they stand in quotes or in the name of a file that exists."""
    with suppress(OSError):  # too long for a name
        if "," in text and Location.of(text).exists():
            return [text]
    parts = re.findall(r"""(?:^|,)('.*?'(?=,|$)|".*?"(?=,|$)|[^,]*)""", text, re.DOTALL)
    if text.startswith(",") or (len(parts) > 1 and not all(parts)):
        raise UserError(f"'weights={text}' has an empty value; write random for random weights.")
    return parts


def _path(key: str, value: Any) -> str:
    if value is None:
        return "null"
    if not isinstance(value, str | os.PathLike | Location):
        hint = "; to sweep it, write Sweep(a, b)" * (key == "weights")
        raise UserError(f"{key} is {value!r}, but it should be a string or a path{hint}.")
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    quote = '"' if "'" in text else "'"
    return quote + text + quote if text == "null" or re.search("[,'\"]", text) else text


def _spelt(key: str, value: Any) -> str:
    """In Hydra's grammar."""
    if hasattr(value, "tolist"):  # of NumPy or torch
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
        is_plain = re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z][\w.]*", text, re.I | re.A)
        return text if is_plain else QuotedString(text, Quote.single).with_quotes()
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{name}:{_spelt(key, each)}" for name, each in value.items()) + "}"
    if isinstance(value, list | tuple) and not isinstance(value, Sweep):
        return "[" + ",".join(_spelt(key, each) for each in value) + "]"
    raise UserError(f"{key} holds {value!r}, but a setting is a number, a string or a list.")


def _values(override: Override, word: str) -> list[Any]:
    if override.is_delete():
        raise UserError(f"'{word}' would delete a setting; give it a value, such as null.")
    if not override.is_sweep_override():
        return [override.value()]
    if not (override.is_choice_sweep() or override.is_range_sweep()):
        raise UserError(
            f"'{word}' has no list of values; use a node's `search` for a distribution."
        )
    parser = OverridesParser.create()
    texts = list(islice(override.sweep_string_iterator(), MOST_POINTS + 1))
    if not texts:
        raise UserError(f"'{word}' has no values.")
    return [parser.parse_override(f"key={text}").value() for text in texts]
