"""What classification adds: the `finetune` and `probe` nodes, predictions, and a figure."""

from dataclasses import replace

from csj_ray.arguments import BESIDE, NODE, SOURCE_AND_VIDEOS, Figure
from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.nodes.kind import ENCODING, Kind
from csj_ray.tasks.classification.config import FinetuneConfig, ProbeConfig


def _check_probe(config: Config) -> None:
    if min(factors := ProbeConfig.of(config).lr_factors, default=0) <= 0:
        raise UserError(f"probe.lr_factors is {list(factors)}; give positive numbers.")


_FINETUNE = Kind(
    version=1,
    run="csj_ray.tasks.classification.node:finetune",
    section="finetune",
    shared=ENCODING,
    gives_weights=True,
    scoring=1,
    timed_by="csj_ray.tasks.classification.node:training_of",
)

SETTINGS = {each.NAME: each for each in (FinetuneConfig, ProbeConfig)}
KINDS = {
    "finetune": _FINETUNE,
    "probe": replace(
        _FINETUNE,
        run="csj_ray.tasks.classification.node:probe",
        section="probe",
        shared=(*ENCODING, "validation_share"),
        check=_check_probe,
        trains_on="csj_ray.tasks.classification.config:probe_training",
        cost=0.35,
    ),
}
_ATTENTION = "csj_ray.tasks.classification.attention:show"
FIGURES = {"attention": Figure(_ATTENTION, *SOURCE_AND_VIDEOS, {**NODE, **BESIDE})}
PREDICTORS = {"classifier": "csj_ray.tasks.classification.prediction:predictor"}
