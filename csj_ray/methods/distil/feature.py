"""What distillation adds: a method."""

from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.methods.base import Method
from csj_ray.methods.distil.config import DistilConfig


def _check(config: Config) -> None:
    settings = DistilConfig.of(config)
    if settings.teacher in (None, "random"):
        raise UserError(
            "Distillation needs a teacher, such as distil.teacher=hf:facebook/dinov2-small."
        )
    if settings.relation_weight and config.train.micro_batch < 3:
        raise UserError(
            "distil.relation_weight compares clips, so it needs train.micro_batch above 2."
        )


SETTINGS = {DistilConfig.NAME: DistilConfig}
METHODS = {
    "distil": Method(
        DistilConfig,
        sample="csj_ray.methods.distil.sample:taught_sample",
        task="csj_ray.methods.distil.task:DistilTask",
        check=_check,
        in_effect=lambda values, config: {k: v for k, v in values.items() if k != "teacher"},
        prepare="csj_ray.methods.distil.teaching:prepare",
        other_weights=lambda config: {"distil.teacher": str(DistilConfig.of(config).teacher)},
    )
}
