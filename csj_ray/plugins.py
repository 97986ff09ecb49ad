"""Finds what a user names in their own package."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from csj_ray.errors import UserError, suggestion


def imported(name: str, what: str) -> Any:
    """`name` is "module:NAME", and `what` says what it should be, for the error."""
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(f"Cannot import the {what} '{name}': {error}.") from error


def find[Found](name: str, ours: Mapping[str, Found], kind: type[Found], what: str) -> Found:
    """One of ours, or a user's own as "module:NAME"."""
    if name not in ours and ":" not in name:
        raise UserError(f"There is no {what} '{name}'; {suggestion(name, ours)}")
    if not isinstance(found := ours.get(name) or imported(name, what), kind):
        raise UserError(f"'{name}' is not a csj_ray.{kind.__name__}.")
    return found


def source_hash(names: Iterable[str]) -> str | None:
    """A hash of the modules that hold these "module:NAME"s, and of the user's that they import.

    Those are in the same packages, or are not installed libraries. None if all are ours.
    """
    waiting = {name.partition(":")[0] for name in names if name.split(".")[0] != __package__}
    packages = {module.split(".")[0] for module in waiting}
    sources: dict[str, bytes] = {}
    seen = set(waiting)
    while waiting:
        module = waiting.pop()
        package = module.split(".")[0]
        if (package in packages or _is_own(package)) and (file := _file_of(module)):
            sources[module] = file.read_bytes()
            others = set(_imports(module, file, sources[module])) - seen
            waiting, seen = waiting | others, seen | others
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest() if packages else None


def _is_own(package: str) -> bool:
    if package == __package__ or package in sys.stdlib_module_names:
        return False
    spec = _spec(package)
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else []
    installed = {"site-packages", "dist-packages"}
    return bool(places) and not any(installed & set(Path(place).parts) for place in places)


def _spec(module: str) -> ModuleSpec | None:
    """Found without running any of the module's packages."""
    package, _, name = module.rpartition(".")
    if not package:
        try:
            return find_spec(name)
        except ImportError, ValueError:
            return None
    folders = (spec := _spec(package)) and spec.submodule_search_locations
    return PathFinder.find_spec(name, list(folders)) if folders else None


def _file_of(module: str) -> Path | None:
    spec = _spec(module)
    return Path(spec.origin) if spec and spec.origin and Path(spec.origin).is_file() else None


def _imports(module: str, file: Path, source: bytes) -> Iterator[str]:
    """Every name that may be a module which this one runs, its package included."""
    if parent := module.rpartition(".")[0]:
        yield parent
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:  # compiled, or broken, which importing it will report
        return
    package = (module if file.stem == "__init__" else parent).split(".")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else []
            if base := ".".join(filter(None, [*above, node.module])):
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
