"""Draws one of the paper's figures, as a PNG file."""

import argparse
from pkgutil import resolve_name

from csj_ray.arguments import MOST_ROWS, Figure
from csj_ray.cli.options import add_force
from csj_ray.cli.outputs import PNG, output_file
from csj_ray.errors import UserError
from csj_ray.features import declared
from csj_ray.reporting.sheet import write_png
from csj_ray.storage import Location

FIGURES: dict[str, Figure] = declared("FIGURES")
OPTIONS = {name: how for figure in FIGURES.values() for name, how in figure.options.items()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "figures:\n" + "\n".join(f"  {_usage(name)}" for name in FIGURES)
    parser.add_argument("figure", choices=FIGURES)
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="as the figure needs, below")
    parser.add_argument("-o", "--output", metavar="FILE.png", required=True)
    for name, how in OPTIONS.items():
        parser.add_argument(f"--{name}", **how)
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    figure = FIGURES[args.figure]
    given = {option for option in OPTIONS if getattr(args, option) is not None}
    if len(args.inputs) > MOST_ROWS:
        raise UserError(f"{len(args.inputs)} inputs are too many; give at most {MOST_ROWS}.")
    if len(args.inputs) not in figure.counts or given - set(figure.options):
        raise UserError(f"This figure is drawn by `csj show {_usage(args.figure)} -o FILE.png`.")
    if not args.output.lower().endswith(".png"):
        raise UserError(f"The figure is a PNG file; give -o a .png name, not '{args.output}'.")
    inputs = (place for place in map(Location.of, args.inputs) if not place.is_dir())
    output = output_file(args.output, PNG, args.force, *inputs)
    write_png(resolve_name(figure.draw)(args), output)
    print(f"Wrote {output}.")
    return 0


def _usage(name: str) -> str:
    figure = FIGURES[name]
    return " ".join([name, figure.inputs, *(f"[--{option} ...]" for option in figure.options)])
