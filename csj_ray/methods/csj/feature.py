"""What CSJ adds: a method, the `puzzles` node, and two figures."""

from csj_ray.arguments import NODE, SOURCE_AND_VIDEOS, Figure, up_to
from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.methods.base import Method
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.nodes.kind import ENCODING, UNSEEN, Kind, Values


def _check(config: Config) -> None:
    csj, clip = CsjConfig.of(config), config.clip
    if config.model.name != "r2d3d":
        from csj_ray.models.backbone import backbone_class  # torch is slow to import
        from csj_ray.models.r2d3d import R2D3D

        if not issubclass(backbone_class(config.model.name), R2D3D):
            raise UserError(
                f"CSJ needs R2D3D's stages, which model.name={config.model.name} lacks; choose "
                "another `method`, or build on R2D3D."
            )
    shape = (clip.frames, clip.size, clip.size)
    name, divisors = ("grid", csj.grid) if csj.grid else ("piece", csj.piece)
    if any(part < 1 or side % part for side, part in zip(shape, divisors, strict=True)):
        raise UserError(
            f"csj.{name}={list(divisors)} does not tile a clip of {' x '.join(map(str, shape))}; "
            "each number must divide its side."
        )
    if not set(csj.tasks) - {"match", "contrast"}:
        raise UserError(f"csj.tasks={list(csj.tasks)} needs some of lccd, cspc, clsc and ccmr.")
    if "contrast" in csj.tasks and config.train.micro_batch < 2:
        raise UserError("The contrast task compares videos, so it needs train.micro_batch above 1.")
    if "direct" in csj.tasks and (set(csj.tasks) != {"direct"} or csj.grid_of(clip) != (4, 4, 4)):
        raise UserError("The direct task runs alone, with csj.grid=[4,4,4].")
    if max(csj.grid_of(clip)) < 4:
        raise UserError(
            f"csj.{name}={list(divisors)} leaves no axis the 4 pieces that a puzzle needs."
        )


def _check_puzzles(config: Config) -> None:
    if config.method != "csj":
        raise UserError(f"a `puzzles` node scores CSJ's heads, which {config.method} lacks.")


def _in_effect(values: Values, config: Config) -> Values:
    csj = CsjConfig.of(config)
    values = values | {"tasks": sorted(set(csj.tasks)), "grid": csj.grid_of(config.clip)}
    unused = {"piece", "lccd", "cspc", "clsc", "ccmr", "contrast"} - set(csj.tasks)
    return {name: value for name, value in values.items() if name not in unused}


SETTINGS = {CsjConfig.NAME: CsjConfig}
METHODS = {
    "csj": Method(
        CsjConfig,
        sample="csj_ray.methods.csj.sample:jigsaw_sample",
        task="csj_ray.methods.csj.network.task:CsjTask",
        figures="csj_ray.methods.csj.figures.of_nodes:keep_figures",
        check=_check,
        in_effect=_in_effect,
    )
}
KINDS = {
    "puzzles": Kind(
        version=1,
        run="csj_ray.methods.csj.puzzles_node:run",
        shared=(*ENCODING, "csj"),
        in_effect=lambda values, config: values | {"csj": _in_effect(values["csj"], config)},
        check=_check_puzzles,
        videos=UNSEEN,
        scored=0,
        reads=("pretrain",),
        takes_weights=False,
        scoring=1,
    )
}
_SHOW = "csj_ray.methods.csj.figures.show"
_SEED = {"seed": {"metavar": "N", "type": up_to(2**32, least=0), "help": "of the puzzle"}}
_DEGREE = {"degree": {"type": int, "choices": [3, 4, 5], "help": "runs on an axis"}}
FIGURES = {
    "puzzle": Figure(f"{_SHOW}:puzzle", "VIDEO", range(1, 2), {**_SEED, **_DEGREE}),
    "lccd": Figure(f"{_SHOW}:lccd", *SOURCE_AND_VIDEOS, {**NODE, **_SEED}),
}
EXPORTS = {"sample_puzzle": "csj_ray.methods.csj.puzzle"}
