"""The one table of features. Each is a folder, and nothing else names it."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

FEATURES = (
    "nodes",  # the frame cache, means and the report
    "methods",  # the `pretrain` node, which runs any method
    "methods.csj",
    "methods.ssfa",
    "methods.distil",
    "methods.temporal",
    "tasks.classification",
    "tasks.retrieval",
    "tasks.segmentation",
)
FOLDERS = [Path(__file__).parent.joinpath(*name.split(".")) for name in FEATURES]


@cache
def declared(table: str) -> dict[str, Any]:
    """One table of every folder's `feature.py`, which must import nothing heavy.

    SETTINGS, KINDS, METHODS, DATASETS and FIGURES hold what their names say. COMMANDS holds a
    summary and a module for each, PREDICTORS a "module:function" for each kind of stored head, and
    EXPORTS the module of each name that `csj_ray` itself offers.
    """
    modules = [import_module(f"csj_ray.{name}.feature") for name in FEATURES]
    return {key: value for each in modules for key, value in getattr(each, table, {}).items()}
