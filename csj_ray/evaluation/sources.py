"""Finds what a user means by an encoder: a run's output, a node's folder, or a file."""

import os

from csj_ray.errors import UserError, suggestion
from csj_ray.models import ENCODER_FILE
from csj_ray.models.weights import Weights
from csj_ray.storage import Location

PathOrUri = str | os.PathLike[str] | Location


def find_file(
    source: PathOrUri, node: str | None = None, usual: str = "pretrain", name: str = ENCODER_FILE
) -> Location:
    """`source` if it is a file, or else the file called `name` in a node's folder.

    In a run's output that is the chosen `node`, the `usual` one, or the only one with such a file.
    """
    place = Location.of(source)
    if not place.exists():
        raise UserError(f"{place} does not exist; name a run's output, a node's folder or a file.")
    if place.is_dir() and (results := place / "results.json").exists():
        return find_in_run(place, results, node, usual, name)
    if node is not None:
        raise UserError(f"{place} is not a run's output, so it has no node '{node}' to choose.")
    if place.is_dir() and not (place / name).exists():
        raise UserError(
            f"{place} holds neither {name} nor a run's results; if it is unfinished, name one of "
            "its checkpoints."
        )
    return place / name if place.is_dir() else place


def read_weights(source: PathOrUri, node: str | None = None, usual: str = "pretrain") -> Weights:
    """Weights that are ready to give features."""
    weights = Weights.read(find_file(source, node, usual))
    if weights.lacks_statistics:
        raise UserError(
            f"{weights.source} has no BatchNorm statistics, so its features would be wrong; make "
            "an encoder of it with `csj export SOURCE --calibrate VIDEOS -o FILE`."
        )
    return weights


def find_in_run(
    output: Location,
    results: Location,
    node: str | None = None,
    usual: str = "pretrain",
    name: str = ENCODER_FILE,
) -> Location:
    try:
        files: dict[str, Location] = {
            its_name: output / entry["folder"] / name
            for its_name, entry in results.read_json().items()
            if entry["status"] == "done"
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{results} is not the results of `csj run`; name a file.") from error
    files = {its_name: file for its_name, file in files.items() if file.exists()}
    if not files:
        raise UserError(f"No finished node of the latest run in {output} has {name}; name a file.")
    if node is None and len(files) == 1:
        return next(iter(files.values()))
    if node is None and usual not in files:
        raise UserError(f"{output} has {name} in {', '.join(files)}; choose one with --node.")
    if node is not None and node not in files:
        raise UserError(f"{output} has no node '{node}' with {name}; {suggestion(node, files)}")
    return files[node or usual]
