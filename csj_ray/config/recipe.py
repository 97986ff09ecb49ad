"""Loads a recipe with Hydra, and applies the command line to it."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir, version
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from csj_ray.config.overrides import PATH_KEY, parse_overrides, sweep_points
from csj_ray.config.schema import Config, RunConfig
from csj_ray.config.validation import (
    Values,
    defaults,
    flattened,
    overlaid,
    validated,
    with_epochs_in_force,
)
from csj_ray.errors import UserError, suggestion
from csj_ray.features import FOLDERS
from csj_ray.storage import Location

RECIPES = [folder / "recipes" for folder in FOLDERS if (folder / "recipes").is_dir()]
SHIPPED = {file.stem: file for folder in RECIPES for file in folder.glob("*.yaml")}
RUN_KEYS = {member.name for member in fields(RunConfig)}


@dataclass(frozen=True)
class Variant:
    """A recipe at one point of its sweep."""

    point: Values  # the swept keys' values
    run: RunConfig
    values: Values  # the settings that all nodes start from
    typed: Values  # dotted: what the command line set
    scaled: Values  # dotted: what `scale` sets, unless the command line did

    def settings(self, own: Mapping[str, Any], last: Mapping[str, Any] | None = None) -> Config:
        """A node's settings, from its own changes and from some that nothing overrides."""
        config = validated(Config, overlaid(self.values, {**own, **self.scaled, **(last or {})}))
        config.clip.check()
        return config


@dataclass(frozen=True)
class Recipe:
    name: str
    words: tuple[str, ...]  # the overrides, as typed
    variants: list[Variant]
    sweep: dict[str, list[Any]]  # the values of each swept key

    @property
    def run(self) -> RunConfig:
        return self.variants[0].run

    @property
    def output(self) -> Location:
        return Location.of(self.run.output or f"runs/{self.name}")


def shipped_recipes() -> dict[str, str]:
    """Each recipe's description, by name."""
    return {
        name: yaml.safe_load(SHIPPED[name].read_bytes())["description"] for name in sorted(SHIPPED)
    }


def load_recipe(recipe: str, words: Sequence[str] = ()) -> Recipe:
    """`recipe` is the name of one of ours, or the path of a YAML file."""
    file, choices = _find(recipe), parse_overrides(words)
    sweep = {key: values for key, values in choices.items() if len(values) > 1}
    if swept := [key for key in sweep if key in RUN_KEYS]:
        raise UserError(f"'{swept[0]}' belongs to the whole run, so it cannot be swept.")
    fixed = with_epochs_in_force({key: values[0] for key, values in choices.items()})
    try:
        tree = cast(DictConfig, OmegaConf.merge(defaults(), _compose(file)))
        _update(tree, fixed)
        scale = _scale(_resolved(tree)["scale"])
        variants = []
        for point in sweep_points(choices):
            _update(tree, point)
            variants.append(_variant(_resolved(tree), point, flattened(fixed | point), scale))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).split("\n\n")[0].split("full_key")[0].split())
        raise UserError(f"Cannot read the recipe {recipe}: {cause}") from error
    return Recipe(file.stem, tuple(words), variants, sweep)


def _find(recipe: str) -> Path:
    if recipe in SHIPPED:
        return SHIPPED[recipe]
    file = Path(recipe).expanduser().resolve()
    if file.is_file():
        return file
    if file.suffix in (".yaml", ".yml"):
        raise UserError(f"There is no recipe file {file}.")
    raise UserError(f"There is no recipe '{recipe}'; {suggestion(recipe, SHIPPED)}")


def _compose(file: Path) -> DictConfig:
    """The file, on top of what its `defaults` list names: its neighbours, or our recipes."""
    # Through the store, the file may have any name, even that of a recipe that it builds on.
    content = OmegaConf.load(file)
    if not isinstance(content, DictConfig):
        raise UserError(f"The recipe {file} must hold `key: value` settings.")
    ConfigStore.instance().store("_recipe", content)
    for path, values in _additions().items():
        group, name = path.split("/")
        ConfigStore.instance().store(name, values, group, "_global_")
    packages = (".".join(each.relative_to(Path(__file__).parents[2]).parts) for each in RECIPES)
    folder = RECIPES[0] if file.stem in (content.get("defaults") or []) else file.parent
    with warnings.catch_warnings(), _own_hydra(folder):
        warnings.filterwarnings("ignore", ".*missing `_self_`")  # the file then comes last
        tree = compose("_recipe", [f"hydra.searchpath=[pkg://{',pkg://'.join(packages)}]"])
    written = flattened(cast(Values, OmegaConf.to_container(content)))
    _update(tree, dict.fromkeys(with_epochs_in_force(written).keys() - written.keys()))
    return tree


@contextmanager
def _own_hydra(folder: Path) -> Iterator[None]:
    """Hydra has one global state, which a program that calls us may be using."""
    theirs, base = GlobalHydra.instance(), version.getbase()
    GlobalHydra.set_instance(copy(theirs))
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(folder), version_base="1.3"):
            yield
    finally:
        GlobalHydra.set_instance(theirs)
        version.VersionBase.instance().version_base = base


@cache
def _additions() -> dict[str, Values]:
    """The parts of recipes to which any feature may add, such as the scales."""
    files = [file for folder in FOLDERS if (file := folder / "additions.yaml").exists()]
    merged = OmegaConf.merge(*(yaml.safe_load(file.read_bytes()) for file in files))
    return _resolved(merged)


def _scale(name: Any) -> Values:
    if name is None:
        return {}
    validated(RunConfig, {"scale": name})
    return flattened(_additions()[f"scale/{name}"])


def _variant(values: Values, point: Values, typed: Values, scale: Values) -> Variant:
    run = validated(RunConfig, {key: values.pop(key) for key in RUN_KEYS})
    validated(Config, values)
    if scale:  # whatever dataset a node names, it gets the scale's or else the recipe's own
        scale = flattened({"data": values["data"]}) | scale
        del scale["data.split"]
    for name, section in values.items():  # one that takes the recipe's `data` goes on doing so
        if isinstance(section, dict) and section.get("data", {}) is None:
            scale = {k: v for k, v in scale.items() if not k.startswith(f"{name}.data.")}
    return Variant(point, run, values, typed, {k: typed.get(k, v) for k, v in scale.items()})


def _update(tree: DictConfig, changes: Values) -> None:
    for key, value in changes.items():
        if PATH_KEY.fullmatch(key) and value:  # not an interpolation
            value = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
        OmegaConf.update(tree, key, value, force_add=True)


def _resolved(tree: Any) -> Values:
    return cast(Values, OmegaConf.to_container(tree, resolve=True, throw_on_missing=True))
