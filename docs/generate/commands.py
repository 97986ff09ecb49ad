"""The page of commands, from their parsers."""

import argparse
from collections.abc import Iterator
from functools import partial
from importlib import import_module

from csj_ray.cli.main import COMMANDS
from csj_ray.features import declared
from docs.generate.markdown import fenced, one_line, table


def blocks() -> Iterator[str]:
    known = {name: (summary, f"csj_ray.cli.{name}") for name, summary in COMMANDS.items()}
    known |= declared("COMMANDS")
    yield "# Commands"
    yield "`csj COMMAND --help` prints the same text. `python -m csj_ray` is the same as `csj`."
    rows = [(f"[`{name}`](#csj-{name})", summary) for name, (summary, _) in known.items()]
    yield table(("Command", "Use it to"), rows)
    for name, (_, module) in known.items():
        command = import_module(module)
        parser = argparse.ArgumentParser(f"csj {name}", add_help=False, color=False)
        command.add_arguments(parser)
        parser.formatter_class = partial(argparse.HelpFormatter, width=88)  # not the terminal's
        yield f"## `csj {name}`"
        yield one_line(command.__doc__)
        yield fenced("text", parser.format_usage())
        yield table(("Argument", "Meaning"), map(_row, parser._actions))
        yield fenced("text", parser.epilog) if parser.epilog else ""


def _row(action: argparse.Action) -> tuple[str, str]:
    names = action.option_strings or [str(action.metavar or action.dest)]
    return ", ".join(f"`{name}`" for name in names), one_line((action.help or "") % vars(action))
