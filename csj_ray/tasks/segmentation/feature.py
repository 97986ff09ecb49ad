"""What segmentation adds: its node, a command, predictions, and a figure."""

from csj_ray.arguments import BESIDE, MOST_ROWS, NODE, Figure
from csj_ray.config.data import DataConfig
from csj_ray.config.schema import Config
from csj_ray.nodes.kind import ENCODING, Kind, Values
from csj_ray.tasks.segmentation.config import FEATURE_FILES, SegmentationConfig


def _data(config: Config) -> DataConfig:
    return SegmentationConfig.of(config).data or config.data


def _in_effect(values: Values, config: Config) -> Values:
    settings, tuning = SegmentationConfig.of(config), dict(values["tuning"])
    del tuning["epochs" if settings.tuning.max_steps else "max_steps"]
    values = values | {"tuning": tuning if settings.backbone == "finetuned" else None}
    unused = ("clip", "model", "fps") if _data(config).dataset == FEATURE_FILES else ()
    return {name: value for name, value in values.items() if name not in unused}


SETTINGS = {SegmentationConfig.NAME: SegmentationConfig}
KINDS = {
    "segmentation": Kind(
        version=1,
        run="csj_ray.tasks.segmentation.node:run",
        section="segmentation",
        shared=ENCODING,
        in_effect=_in_effect,
        data=_data,
        open_data="csj_ray.tasks.segmentation.data.long_videos:open_long_videos",
        videos="csj_ray.tasks.segmentation.splits:long_videos",
        check_data="csj_ray.tasks.segmentation.splits:check_weights_are_used",
        gives_weights=True,
        scoring=1,
    )
}
COMMANDS = {
    "score-segments": (
        "score segmentations in MS-TCN's formats",
        "csj_ray.tasks.segmentation.score_command",
    )
}
_OPTIONS = {**BESIDE, **NODE, "video": {"help": "for the segmenters of --beside to segment"}}
_TIMELINE = "csj_ray.tasks.segmentation.show:timeline"
FIGURES = {"timeline": Figure(_TIMELINE, "LABELS...", range(1, MOST_ROWS + 1), _OPTIONS)}
PREDICTORS = {"segmenter": "csj_ray.tasks.segmentation.segmenter:predictor"}
DATASETS = {"breakfast": DataConfig()}
