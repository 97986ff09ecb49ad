"""What SSFA adds: two kinds of node that decode images, two that train, and a baseline."""

from dataclasses import replace

from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.config import ImagesConfig, SsfaConfig
from csj_ray.nodes.kind import Kind


def _check_transfer(config: Config) -> None:
    settings = SsfaConfig.of(config)
    if not settings.pretrained_rate and settings.loss.uses_video:
        raise UserError(
            "ssfa.pretrained_rate=0 freezes the features, so video has nothing to train; set "
            "ssfa.loss.weight=0 and ssfa.loss.supervised=true."
        )


_IMAGES = Kind(
    version=1,
    run="csj_ray.methods.ssfa.images.node:run",
    shared=("images",),
    in_effect=lambda values, config: dict(values["images"]),
    open_data="csj_ray.methods.ssfa.images.layouts:open_images",
    videos="csj_ray.methods.ssfa.images.node:whole",
    scored=None,
    device=False,
    takes_weights=False,
)
_SSFA = Kind(
    version=1,
    run="csj_ray.methods.ssfa.node:run",
    section="ssfa",
    shared=("seed", "held_out"),
    plugins=lambda config: [SsfaConfig.of(config).network],
    data=lambda config: None,
    reads=("sequences", "stills"),
    check_data="csj_ray.methods.ssfa.checks:check_inputs",
    gives_weights=True,
    scoring=1,
    cost=0.05,
)

SETTINGS = {each.NAME: each for each in (ImagesConfig, SsfaConfig)}
KINDS = {
    "sequences": _IMAGES,
    "stills": _IMAGES,
    "ssfa": replace(
        _SSFA, in_effect=lambda values, _: values | {"pretrained_rate": None}, takes_weights=False
    ),
    "transfer": replace(_SSFA, check=_check_transfer),
    "pixels": Kind(
        version=1,
        run="csj_ray.methods.ssfa.node:pixels",
        shared=(*_SSFA.shared, "ssfa.labels_per_class", "ssfa.scored_stills"),
        data=lambda config: None,
        reads=_SSFA.reads,
        check_data=_SSFA.check_data,
        device=False,
        takes_weights=False,
        scoring=1,
    ),
}
EXPORTS = {
    "ImageLayout": "csj_ray.methods.ssfa.images.layouts",
    "ImageSet": "csj_ray.methods.ssfa.images.pictures",
}
