"""What temporal stages add: a method, and the `frozen` and `choose` nodes of `adapt`."""

from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.methods.base import Method
from csj_ray.methods.temporal.config import AdaptConfig, TemporalConfig, budget_seconds
from csj_ray.models.published import TEMPORAL
from csj_ray.nodes.kind import ENCODING, UNLABELLED, Kind, Values


def _check(config: Config) -> None:
    tasks = TemporalConfig.of(config).tasks
    if config.clip.frames < 2:
        raise UserError("Temporal stages compare frames, so they need clip.frames above 1.")
    if not tasks:
        raise UserError("temporal.tasks is empty; choose from contrast and arrow.")
    if "contrast" in tasks and config.train.micro_batch < 2:
        raise UserError("The contrast task compares videos, so it needs train.micro_batch above 1.")


def _check_frozen(config: Config) -> None:
    budget_seconds(config)


def _check_choice(config: Config) -> None:
    if not all(0 < share < 1 for share in AdaptConfig.of(config).motion_shares):
        raise UserError("Each of adapt.motion_shares must lie between 0 and 1.")


def _choice_in_effect(values: Values, config: Config) -> Values:
    """Starting weights with stages of their own are compared at their own share of motion."""
    return values | ({"baseline": "as it is"} if config.model.name == TEMPORAL else {})


SETTINGS = {each.NAME: each for each in (TemporalConfig, AdaptConfig)}
METHODS = {
    "temporal": Method(
        TemporalConfig,
        sample="csj_ray.methods.temporal.sample:maps_sample",
        task="csj_ray.methods.temporal.task:task_of",
        check=_check,
        in_effect=lambda values, config: values | {"tasks": sorted(set(values["tasks"]))},
        prepare="csj_ray.methods.temporal.preparing:prepare",
        backbone="csj_ray.methods.temporal.preparing:with_stages",
    )
}
KINDS = {
    "frozen": Kind(
        version=1,
        run="csj_ray.methods.temporal.adapting.frozen:run",
        section="adapt",
        shared=("clip", "model", "held_out", "budget", "temporal", "train.batch"),
        in_effect=lambda values, config: {k: v for k, v in values.items() if k != "motion_shares"},
        check=_check_frozen,
        videos=UNLABELLED,
        scored=None,
        gives_weights=True,
        settles=(
            *(f"clip.{name}" for name in ("frames", "stride", "size", "short_side", "stretch_to")),
            *(f"{section}.clips" for section in ("temporal", "retrieval", "probe")),
            "train.max_steps",
        ),
    ),
    "choose": Kind(
        version=1,
        run="csj_ray.methods.temporal.adapting.choice:run",
        section="adapt",
        shared=(*ENCODING, "validation_share", "temporal.clips", "labels_per_class", "label_share"),
        in_effect=_choice_in_effect,
        check=_check_choice,
        videos="csj_ray.nodes.splits:choosing_videos",
        gives_weights=True,
        compares_parents=True,
    ),
}
