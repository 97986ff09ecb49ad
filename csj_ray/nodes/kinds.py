"""The kinds of node, and which settings decide the result of each."""

from dataclasses import asdict, replace
from typing import Any

from csj_ray.config.checks import check_pretraining, check_probe, check_schedule, check_transfer
from csj_ray.config.schema import Config
from csj_ray.errors import UserError, suggestion
from csj_ray.nodes.kind import LONG, UNLABELLED, UNSEEN, Kind, schedule_settings
from csj_ray.plugins import imported


def _common(config: Config) -> dict[str, Any]:
    held_out = config.validation_share if config.evaluate_on == "validation" else None
    return {
        "seed": config.seed,
        "clip": asdict(config.clip),
        "model": asdict(config.model),
        "held_out": held_out,
    }


def _jigsaw(config: Config) -> dict[str, Any]:
    csj = asdict(config.csj)
    csj |= {"tasks": sorted(set(config.csj.tasks)), "grid": config.csj.grid_of(config.clip)}
    unused = {"piece", "lccd", "cspc", "clsc", "ccmr", "contrast"} - set(config.csj.tasks)
    return _common(config) | {"csj": {k: value for k, value in csj.items() if k not in unused}}


def _pretraining(config: Config) -> dict[str, Any]:
    settings = _jigsaw(config) | {"train": schedule_settings(config.train)}
    # On validation videos the monitor is more than a log: settings are chosen by it.
    return settings | {"monitor": config.evaluate_on == "validation" and config.monitor.videos}


def _segmentation(config: Config) -> dict[str, Any]:
    section = config.segmentation
    settings = _common(config) | schedule_settings(section)
    return section.without_idle(settings, section.data or config.data)


def _ssfa(config: Config, *names: str) -> dict[str, Any]:
    """The settings of these `names` in its section, or else all of them."""
    settings, common = schedule_settings(config.ssfa), _common(config)
    return {name: settings[name] for name in names or settings} | {
        name: common[name] for name in ("seed", "held_out")
    }


_IMAGES = Kind(
    version=1,
    run="csj_ray.nodes.images:run",
    decides=lambda config: asdict(config.images),
    open_data="csj_ray.datasets.image_layouts:open_images",
    videos="csj_ray.nodes.images:whole",
    device=False,
    takes_weights=False,
)
_TRANSFER = Kind(
    version=1,
    run="csj_ray.nodes.ssfa:run",
    decides=_ssfa,
    check=check_transfer,
    check_data="csj_ray.nodes.ssfa_checks:check_inputs",
    section="ssfa",
    scoring=1,
    data=lambda config: None,
    reads=("sequences", "stills"),
    gives_weights=True,
    cost=0.05,
)

KINDS = {
    "cache": Kind(
        version=1,
        run="csj_ray.nodes.cache:run",
        decides=lambda config: {
            name: getattr(config.clip, name) for name in ("short_side", "stretch_to", "fps")
        },
        videos="csj_ray.nodes.cache:videos",
        is_intact="csj_ray.nodes.cache:is_intact",
        device=False,
        takes_weights=False,
    ),
    "pretrain": Kind(
        version=1,
        run="csj_ray.nodes.pretrain:run",
        decides=_pretraining,
        check=check_pretraining,
        section="train",
        videos=UNLABELLED,
        gives_weights=True,
        cost=7.0,
    ),
    "puzzles": Kind(
        version=1,
        run="csj_ray.nodes.puzzles:run",
        decides=_jigsaw,
        videos=UNSEEN,
        reads=("pretrain",),
        scoring=1,
        takes_weights=False,
    ),
    "finetune": Kind(
        version=1,
        run="csj_ray.nodes.classify:finetune",
        decides=lambda config: _common(config) | schedule_settings(config.finetune),
        check=lambda config: check_schedule(config.finetune, "finetune"),
        section="finetune",
        scoring=1,
        gives_weights=True,
    ),
    "probe": Kind(
        version=1,
        run="csj_ray.nodes.classify:probe",
        decides=lambda config: (
            _common(config)
            | schedule_settings(config.probe)
            | {"validation_share": config.validation_share}
        ),
        check=check_probe,
        trains_on="csj_ray.nodes.splits:probe_training",
        section="probe",
        scoring=1,
        gives_weights=True,
        cost=0.35,
    ),
    "retrieval": Kind(
        version=1,
        run="csj_ray.nodes.retrieval:run",
        decides=lambda config: (
            _common(config) | {"level": config.retrieval.level, "clips": config.retrieval.clips}
        ),
        section="retrieval",
        scoring=1,
    ),
    "segmentation": Kind(
        version=1,
        run="csj_ray.nodes.segmentation:run",
        decides=_segmentation,
        check=lambda config: check_schedule(config.segmentation, "segmentation"),
        section="segmentation",
        scoring=1,
        data=lambda config: config.segmentation.data or config.data,
        open_data="csj_ray.datasets.long_videos:open_long_videos",
        videos=LONG,
        check_data="csj_ray.nodes.segmentation_splits:check_weights_are_used",
        gives_weights=True,
    ),
    "sequences": _IMAGES,
    "stills": _IMAGES,
    "ssfa": replace(
        _TRANSFER,
        decides=lambda config: _ssfa(config) | {"pretrained_rate": None},
        check=lambda config: check_schedule(config.ssfa, "ssfa"),
        takes_weights=False,
    ),
    "transfer": _TRANSFER,
    "pixels": Kind(
        version=1,
        run="csj_ray.nodes.ssfa:pixels",
        decides=lambda config: _ssfa(config, "labels_per_class", "scored_stills"),
        data=lambda config: None,
        reads=_TRANSFER.reads,
        check_data=_TRANSFER.check_data,
        scoring=1,
        device=False,
        takes_weights=False,
    ),
    "mean": Kind(
        version=1,
        run="csj_ray.nodes.mean:run",
        decides=lambda config: {},
        data=lambda config: None,
        device=False,
        takes_weights=False,
        summarises=True,
    ),
    "report": Kind(
        version=1,
        run="csj_ray.nodes.report:run",
        decides=lambda config: {},
        data=lambda config: None,
        device=False,
        takes_weights=False,
        summarises=True,
    ),
}


def find_kind(name: str) -> Kind:
    """One of ours, or a user's own as "module:NAME"."""
    if name in KINDS:
        return KINDS[name]
    if ":" not in name:
        raise UserError(f"There is no kind of node '{name}'; {suggestion(name, KINDS)}")
    kind = imported(name, "kind of node")
    if not isinstance(kind, Kind):
        raise UserError(f"'{name}' is not a csj_ray.nodes.kind.Kind.")
    return kind
