"""The page of the Python API, from the source of each name that `csj_ray` offers."""

import ast
import inspect
from collections.abc import Iterator
from textwrap import dedent
from typing import Any

import csj_ray
from docs.generate.markdown import fenced

INTRODUCTION = """\
Import each of these from `csj_ray` itself, since its other modules may change between releases.
[Encoders](../encoder.md) and [Extending](../extending.md) have examples. In shapes, N counts clips,
T frames and C features, and H and W are a frame's height and width."""
WIDTH = 88


def blocks() -> Iterator[str]:
    yield "# Python API"
    yield INTRODUCTION
    offered = {name: getattr(csj_ray, name) for name in sorted(csj_ray.__all__)}
    for title, is_one in (("Functions", inspect.isfunction), ("Classes", inspect.isclass)):
        yield f"## {title}"
        for name, found in offered.items():
            if is_one(inspect.unwrap(found)):
                yield f"### `{name}`"
                yield from _class(found) if inspect.isclass(found) else _function(name, found)


def _function(name: str, function: Any) -> Iterator[str]:
    _, definition = _source(function)
    arguments = [each for each in definition.args.args if each.arg not in ("self", "cls")]
    definition.args.args = arguments
    inside = ast.unparse(definition.args).replace("'", '"')
    returns = f" -> {ast.unparse(definition.returns)}".replace("'", "").removesuffix(" -> None")
    if any(ast.unparse(each).endswith("property") for each in definition.decorator_list):
        yield fenced("python", name + returns.replace(" ->", ":", 1))
    elif len(line := f"{name}({inside}){returns}") <= WIDTH:
        yield fenced("python", line)
    else:
        yield fenced("python", f"{name}(\n    {inside}\n){returns}")
    yield inspect.getdoc(function) or ""


def _class(found: type) -> Iterator[str]:
    """Its fields as they are declared, with their comments, and then its documented methods."""
    lines, definition = _source(found)
    about = ast.get_docstring(definition)
    yield about or ""
    members = definition.body[bool(about) :]
    methods = [each for each in members if isinstance(each, ast.FunctionDef)]
    declared = [each for each in members if each not in methods]
    start = definition.body[0].end_lineno if about else definition.lineno
    body = "\n".join(lines[start : declared[-1].end_lineno]) if declared else "    ..."
    yield fenced("python", lines[definition.lineno - 1] + "\n" + body.strip("\n"))
    for method in methods:
        member = vars(found)[method.name]
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if method.name == "__init__":
            yield from _function(found.__name__, function) if function.__doc__ else ()
        elif method.name[0] != "_" and inspect.getdoc(function):
            yield from _function(f"{found.__name__}.{method.name}", function)


def _source(found: Any) -> tuple[list[str], Any]:
    text = dedent(inspect.getsource(found))
    return text.splitlines(), ast.parse(text).body[0]
