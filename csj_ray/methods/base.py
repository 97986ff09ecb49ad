"""What a way to learn without labels consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from csj_ray.config.schema import Config
from csj_ray.config.section import Section, key_values
from csj_ray.features import declared
from csj_ray.plugins import find

Function = Callable[..., Any] | str  # or "module:NAME", which is imported when it is needed


@dataclass(frozen=True)
class Method:
    settings: type  # a dataclass; a user's own is filled from `custom`
    sample: Function  # (clip settings, settings, draw) -> arrays by name; CPU workers run it
    task: Function  # (backbone, settings, clip settings) -> Task
    figures: Function | None = None  # (job, worker, task, videos), after training
    check: Callable[[Config], None] = lambda config: None  # raises UserError before the launch
    # Drops from the key's settings those that have no bearing on the result.
    in_effect: Callable[[dict[str, Any], Config], dict[str, Any]] = lambda values, config: values
    version: int = 1  # raise it when something other than its source changes the result

    @property
    def named(self) -> list[str]:
        """The functions that its module does not import."""
        return [each for each in (self.sample, self.task) if isinstance(each, str)]

    def key_settings(self, config: Config) -> dict[str, Any]:
        from pydantic_core import to_jsonable_python  # a user's may hold a path or an enum

        return self.in_effect(to_jsonable_python(key_values(self.settings_in(config))), config)

    def settings_in(self, config: Config) -> Any:
        from csj_ray.config.validation import validated_custom  # it imports every feature

        if issubclass(self.settings, Section):
            return self.settings.of(config)
        return validated_custom(self.settings, config.custom)


def resolved(function: Function) -> Callable[..., Any]:
    return resolve_name(function) if isinstance(function, str) else function


def find_method(name: str) -> Method:
    return find(name, declared("METHODS"), Method, "method")
