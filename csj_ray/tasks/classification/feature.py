"""What classification adds: the `finetune` and `probe` nodes, predictions, and a figure."""

from dataclasses import replace

from csj_ray.arguments import BESIDE, NODE, SOURCE_AND_VIDEOS, Figure
from csj_ray.config.schema import FEW_LABELS, Config
from csj_ray.config.section import key_values
from csj_ray.errors import UserError
from csj_ray.nodes.kind import CLASSIFIED, ENCODING, Kind, Values
from csj_ray.tasks.classification.config import (
    FinetuneConfig,
    ProbeConfig,
    probe_factors,
    probe_settings,
)


def _check_probe(config: Config) -> None:
    if min(factors := ProbeConfig.of(config).lr_factors, default=0) <= 0:
        raise UserError(f"probe.lr_factors is {list(factors)}; give positive numbers.")
    if (settings := ProbeConfig.of(config)).cached and settings.jitter != ProbeConfig().jitter:
        raise UserError("A cached probe has no jitter; leave probe.jitter or probe.cached out.")
    if config.has_few_labels and len(probe_factors(config)) > 1:
        raise UserError(
            f"probe.lr_factors is {list(factors)}, but few labels leave no validation videos to "
            "choose by; give one factor."
        )


def _probe_in_effect(values: Values, config: Config) -> Values:
    others = {name: value for name, value in values.items() if name != "cached"}
    return {**others, **key_values(probe_settings(config))}


_FINETUNE = Kind(
    version=1,
    run="csj_ray.tasks.classification.node:finetune",
    section="finetune",
    shared=(*ENCODING, *FEW_LABELS),
    videos=CLASSIFIED,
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
        shared=(*_FINETUNE.shared, "validation_share"),
        in_effect=_probe_in_effect,
        check=_check_probe,
        trains_on="csj_ray.tasks.classification.config:probe_training",
        cost=0.35,
    ),
}
_ATTENTION = "csj_ray.tasks.classification.attention:show"
FIGURES = {"attention": Figure(_ATTENTION, *SOURCE_AND_VIDEOS, {**NODE, **BESIDE})}
PREDICTORS = {"classifier": "csj_ray.tasks.classification.prediction:predictor"}
