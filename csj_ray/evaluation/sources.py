"""Finds what a user means by an encoder: a run's output, a node's folder, a file, or a
published model."""

import os
from typing import TYPE_CHECKING

from csj_ray.errors import UserError
from csj_ray.models import ENCODER_FILE
from csj_ray.models.header import read_header
from csj_ray.models.published import is_published
from csj_ray.records import RESULTS_FILE
from csj_ray.records.finding import ENCODER, Wanted, find_in_output, split_run
from csj_ray.storage import Location, user_cache

if TYPE_CHECKING:
    from csj_ray.models.weights import Weights

PathOrUri = str | os.PathLike[str] | Location


def find_file(
    source: PathOrUri,
    node: str | None = None,
    usual: str = ENCODER,
    name: str = ENCODER_FILE,
    run: str | int | None = None,
    with_head: bool = False,
) -> Location:
    """`source` if it is a file, or else the file called `name` in a node's folder.

    In an output that is the chosen `node`, the `usual` one, or the only one with such a file, of
    the chosen `run` or else of the latest that has any.
    """
    if name == ENCODER_FILE and is_published(source):
        from csj_ray.models.published.conversion import encoder_file

        source = encoder_file(str(source), user_cache())
    place, run_id = split_run(Location.of(source), run)
    if not place.exists():
        raise UserError(
            f"{place} does not exist; name a run's output, a node's folder or a file, or a "
            "published model as hf:OWNER/MODEL."
        )
    if run_id or (place.is_dir() and (place / RESULTS_FILE).exists()):
        wanted = Wanted(name, usual, name)
        if with_head and node is None:
            wanted = Wanted(name, usual, "a head to predict with", _has_head)
        return find_in_output(place, wanted, run_id, node)
    if node is not None:
        raise UserError(f"{place} is not a run's output, so it has no node '{node}' to choose.")
    if place.is_dir() and not (place / name).exists():
        raise UserError(
            f"{place} holds neither {name} nor a run's results; if it is unfinished, name one of "
            "its checkpoints."
        )
    return place / name if place.is_dir() else place


def _has_head(file: Location) -> bool:
    about = read_header(file).about if file.exists() else {}
    return bool(about.get("head") or about.get("classes"))


def read_weights(
    source: PathOrUri,
    node: str | None = None,
    usual: str = ENCODER,
    run: str | int | None = None,
    with_head: bool = False,
) -> Weights:
    """Weights that are ready to give features."""
    from csj_ray.models.weights import Weights  # `csj info` finds a file without torch

    weights = Weights.read(find_file(source, node, usual, run=run, with_head=with_head))
    if weights.lacks_statistics:
        raise UserError(
            f"{weights.source} has no BatchNorm statistics, so its features would be wrong; make "
            "an encoder of it with `csj export SOURCE --calibrate VIDEOS -o FILE`."
        )
    return weights
