"""What the planner needs to know of a kind of node."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from csj_ray.config.data import DataConfig
from csj_ray.config.schema import Config
from csj_ray.config.training import Schedule

LABELLED = "csj_ray.nodes.splits:labelled_videos"
UNLABELLED = "csj_ray.nodes.splits:unlabelled_videos"
UNSEEN = "csj_ray.nodes.splits:unseen_videos"
LONG = "csj_ray.nodes.segmentation_splits:long_videos"


class Videos(Protocol):
    """Some videos that a node uses."""

    @property
    def fingerprint(self) -> str:
        """A hash of their content, wherever it is kept."""

    @property
    def left_out(self) -> Sequence[Any]:
        """Those that are missing or broken, each a `datasets.Problem`."""

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Kind:
    """Functions that need heavy libraries are named as "module:function", and imported on use."""

    version: int  # raise it whenever the code changes what the node computes
    run: str  # (job, worker) -> metrics; or (job) -> metrics, if it `summarises`
    decides: Callable[[Config], dict[str, Any]]  # the settings that its result depends on
    check: Callable[[Config], None] = lambda config: None
    section: str | None = None  # of the settings: the one with its schedule and its workers
    data: Callable[[Config], DataConfig | None] = lambda config: config.data
    open_data: str = "csj_ray.datasets:open_dataset"  # (DataConfig, cache folder, mapper) -> data
    videos: str = LABELLED  # (data, config) -> Videos, training first
    reads: tuple[
        str, ...
    ] = ()  # kinds: it needs some, and gets the nearest such ancestors' folders
    is_intact: str | None = None  # (job, stored metrics) -> whether its children can rely on it
    device: bool = True  # whether it runs a network
    takes_weights: bool = True
    gives_weights: bool = False  # as encoder.safetensors in its folder
    summarises: bool = False  # it reads only its parents' results, so the driver runs it
    cost: float = 1.0  # of a training sample, against fine-tuning's; it weighs the progress bar
    # (job, its ancestors' jobs by `reads` and as "weights") -> None: refuses before the launch
    check_data: str | None = None
    trains_on: str | None = None  # (its first `videos`, config) -> those that an epoch covers
    scoring: int = 0  # raise it when only the scoring changes: it is redone from the checkpoint

    @property
    def pretrains(self) -> bool:
        return self.videos == UNLABELLED

    @property
    def scored(self) -> int | None:
        """Which of its `videos` it is scored on."""
        return {LABELLED: 1, LONG: 1, UNSEEN: 0}.get(self.videos)

    def schedule(self, config: Config) -> Schedule | None:
        section = getattr(config, self.section) if self.section else None
        return section if isinstance(section, Schedule) else None


def schedule_settings(schedule: Schedule) -> dict[str, Any]:
    """A section's settings, less those that have no bearing on the result."""
    settings = asdict(schedule) | {"epochs": schedule.epochs or schedule.USUAL_EPOCHS}
    del settings["workers"]
    if schedule.max_steps:
        del settings["epochs"], settings["clips_per_video"]
    return settings
