"""What a way to learn without labels consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import Any

from csj_ray.config.network import ClipConfig
from csj_ray.config.schema import Config
from csj_ray.config.section import Section, key_values
from csj_ray.errors import UserError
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
    # (job, worker, encoder, videos, settings) -> what `sample` and `task` get as their settings
    prepare: Function | None = None
    backbone: Function | None = None  # (the starting backbone, settings) -> the one to train
    other_weights: Callable[[Config], dict[str, str]] = lambda config: {}  # by their settings

    @property
    def named(self) -> list[str]:
        """The functions that its module does not import."""
        functions = self.sample, self.task, self.prepare, self.backbone
        return [each for each in functions if isinstance(each, str)]

    def key_settings(self, config: Config) -> dict[str, Any]:
        from pydantic_core import to_jsonable_python  # a user's may hold a path or an enum

        return self.in_effect(to_jsonable_python(key_values(self.settings_in(config))), config)

    def settings_in(self, config: Config) -> Any:
        from csj_ray.config.validation import validated_custom  # it imports every feature

        if issubclass(self.settings, Section):
            return self.settings.of(config)
        return validated_custom(self.settings, config.custom)


@dataclass(frozen=True)
class Joint(Method):
    """Several methods whose losses are added. Its settings are a tuple of theirs."""

    parts: dict[str, Method] = field(default_factory=dict)

    @staticmethod
    def of(parts: dict[str, Method]) -> Joint:
        methods = list(parts.values())
        is_prepared = any(each.prepare for each in methods)

        def check(config: Config) -> None:
            for each in methods:
                each.check(config)

        def task(backbone: Any, settings: Sequence[Any], clip: ClipConfig) -> Any:
            from csj_ray.training.joint import JointTask  # torch is slow to import

            named = zip(parts.items(), settings, strict=True)
            tasks = {name: resolved(m.task)(backbone, own, clip) for (name, m), own in named}
            return JointTask(backbone, tasks)

        def prepare(*arguments: Any) -> tuple[Any, ...]:
            *shared, settings = arguments
            paired = zip(methods, settings, strict=True)
            return tuple(resolved(m.prepare)(*shared, s) if m.prepare else s for m, s in paired)

        def backbone(start: Any, settings: Sequence[Any]) -> Any:
            for each, own in zip(methods, settings, strict=True):
                start = resolved(each.backbone)(start, own) if each.backbone else start
            return start

        return Joint(
            tuple,
            partial(_joint_sample, [each.sample for each in methods]),
            task,
            check=check,
            prepare=prepare if is_prepared else None,
            backbone=backbone,
            other_weights=lambda c: {k: v for m in methods for k, v in m.other_weights(c).items()},
            parts=parts,
        )

    @property
    def named(self) -> list[str]:
        return [name for own, each in self.parts.items() for name in (own, *each.named)]

    def key_settings(self, config: Config) -> dict[str, Any]:
        return {f"{n} {each.version}": each.key_settings(config) for n, each in self.parts.items()}

    def settings_in(self, config: Config) -> Any:
        return tuple(each.settings_in(config) for each in self.parts.values())


def _joint_sample(
    samples: Sequence[Function], clip: ClipConfig, settings: Sequence[Any], draw: Any
) -> dict[str, Any]:
    return {
        f"{number}/{name}": array
        for number, (sample, own) in enumerate(zip(samples, settings, strict=True))
        for name, array in resolved(sample)(clip, own, draw).items()
    }


def resolved(function: Function) -> Callable[..., Any]:
    return resolve_name(function) if isinstance(function, str) else function


def find_method(name: str) -> Method:
    """One method, or several joined by a plus."""
    parts = {part: find(part, declared("METHODS"), Method, "method") for part in name.split("+")}
    if len(parts) <= name.count("+"):
        raise UserError(f"method={name} names one method twice; name it once.")
    return Joint.of(parts) if "+" in name else parts[name]
