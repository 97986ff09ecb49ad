"""Self-supervised video representation learning, and its evaluation, on Ray."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from csj_ray.features import declared

if TYPE_CHECKING:
    from csj_ray.config.data import DataConfig as DataConfig
    from csj_ray.config.network import ClipConfig as ClipConfig
    from csj_ray.config.overrides import Sweep as Sweep
    from csj_ray.datasets import open_dataset as open_dataset
    from csj_ray.datasets.layouts.choice import Layout as Layout
    from csj_ray.datasets.layouts.manifest import Manifest as Manifest
    from csj_ray.datasets.layouts.manifest import entries as entries
    from csj_ray.errors import UserError as UserError
    from csj_ray.evaluation.encoder import load_encoder as load_encoder
    from csj_ray.evaluation.inputs import centre_clips as centre_clips
    from csj_ray.evaluation.inputs import open_video as open_video
    from csj_ray.methods.base import Method as Method
    from csj_ray.models.backbone import Backbone as Backbone
    from csj_ray.nodes.kind import Kind as Kind
    from csj_ray.reporting.results import NodeResult as NodeResult
    from csj_ray.reporting.results import Results as Results
    from csj_ray.reporting.results import RunFailed as RunFailed
    from csj_ray.reporting.results import read_results as read_results
    from csj_ray.runtime.api import run as run
    from csj_ray.sampling.clips import random_clip as random_clip
    from csj_ray.storage import user_cache as user_cache
    from csj_ray.training.task import BackboneTask as BackboneTask
    from csj_ray.video import FrameSpec as FrameSpec
    from csj_ray.video import frame_count as frame_count
    from csj_ray.video import read_frames as read_frames

# Imported on first use, so that each needs only its own libraries and `csj --help` is quick.
_HOMES = {
    "run": "csj_ray.runtime.api",
    "Sweep": "csj_ray.config.overrides",
    "read_results": "csj_ray.reporting.results",
    "Results": "csj_ray.reporting.results",
    "NodeResult": "csj_ray.reporting.results",
    "RunFailed": "csj_ray.reporting.results",
    "load_encoder": "csj_ray.evaluation.encoder",
    "open_video": "csj_ray.evaluation.inputs",
    "centre_clips": "csj_ray.evaluation.inputs",
    "ClipConfig": "csj_ray.config.network",
    "read_frames": "csj_ray.video",
    "frame_count": "csj_ray.video",
    "FrameSpec": "csj_ray.video",
    "open_dataset": "csj_ray.datasets",
    "DataConfig": "csj_ray.config.data",
    "user_cache": "csj_ray.storage",
    # For a backbone, a method, a dataset or a kind of node of one's own.
    "Backbone": "csj_ray.models.backbone",
    "BackboneTask": "csj_ray.training.task",
    "Kind": "csj_ray.nodes.kind",
    "Layout": "csj_ray.datasets.layouts.choice",
    "Manifest": "csj_ray.datasets.layouts.manifest",
    "Method": "csj_ray.methods.base",
    "UserError": "csj_ray.errors",
    "entries": "csj_ray.datasets.layouts.manifest",
    "random_clip": "csj_ray.sampling.clips",
}


def __dir__() -> list[str]:
    """For a notebook's completions."""
    return list(__getattr__("__all__"))


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return [*_HOMES, *declared("EXPORTS")]
    # `from csj_ray import module` asks here first, perhaps while a feature is being imported.
    is_a_features = name not in _HOMES and name[0] != "_" and not find_spec(f"csj_ray.{name}")
    homes = declared("EXPORTS") if is_a_features else _HOMES
    if name not in homes:
        raise AttributeError(f"module 'csj_ray' has no attribute {name!r}")
    return getattr(import_module(homes[name]), name)
