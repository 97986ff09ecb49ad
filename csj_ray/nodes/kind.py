"""What the graph needs to know of a kind of node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Protocol

from csj_ray.config.data import DataConfig
from csj_ray.config.schema import FEW_LABELS, Config
from csj_ray.config.section import key_values, unchanged_additions
from csj_ray.config.training import Schedule
from csj_ray.errors import UserError
from csj_ray.features import declared
from csj_ray.plugins import find

LABELLED = "csj_ray.nodes.splits:labelled_videos"
CLASSIFIED = "csj_ray.nodes.splits:classified_videos"  # its kind shares FEW_LABELS
UNLABELLED = "csj_ray.nodes.splits:unlabelled_videos"
UNSEEN = "csj_ray.nodes.splits:unseen_videos"
ENCODING = ("seed", "clip", "model", "held_out")  # the settings of any node that runs a backbone

Values = dict[str, Any]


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
    section: str | None = None  # its own settings, with any schedule and workers
    shared: tuple[str, ...] = (*ENCODING, "custom")  # the other settings that it reads
    # Its key holds all of those, unless this drops some that have no bearing on its result.
    in_effect: Callable[[Values, Config], Values] = lambda values, config: values
    check: Callable[[Config], None] = lambda config: None
    plugins: Callable[[Config], Sequence[str]] = lambda config: ()  # settings that may name code
    data: Callable[[Config], DataConfig | None] = lambda config: config.data
    open_data: str = "csj_ray.datasets:open_dataset"  # (DataConfig, cache folder, mapper) -> data
    videos: str = LABELLED  # (data, config) -> Videos, training first
    scored: int | None = 1  # which of those it is scored on
    trains_on: str | None = None  # (the first of those, config) -> those that an epoch covers
    reads: tuple[str, ...] = ()  # kinds: it needs some, and gets the nearest such ancestors
    # (job, its ancestors' jobs by `reads` and as "weights") -> None: refuses before the launch
    check_data: str | None = None
    is_intact: str | None = None  # (job, stored metrics) -> whether its children can rely on it
    device: bool = True  # whether it runs a network
    takes_weights: bool = True
    gives_weights: bool = False  # as encoder.safetensors in its folder
    stores_frames: bool = False  # for its descendants to read
    summarises: bool = False  # it reads only its parents' results, so the driver runs it
    ends_run: bool = False  # it summarises the whole sweep, and by default every other node
    scoring: int = 0  # raise it when only the scoring changes: it is redone from the checkpoint
    cost: float = 1.0  # of a training sample, against fine-tuning's; it weighs the progress bar
    timed_by: str | None = None  # (config) -> its sample function and task, for `csj doctor`
    is_timed: Callable[[Config], bool] = lambda config: True  # whether that works without data
    other_weights: Callable[[Config], dict[str, str]] = lambda config: {}  # by their settings
    compares_parents: bool = False  # it gets the folders of all that give weights
    # Dotted settings. Its metrics give those that the user left open, for its descendants.
    settles: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.section, str | None):
            raise TypeError("a Kind's third field names its section of the settings")

    @property
    def pretrains(self) -> bool:
        return self.videos == UNLABELLED

    @property
    def takes_few_labels(self) -> bool:
        return set(FEW_LABELS) <= set(self.shared)

    def schedule(self, config: Config) -> Schedule | None:
        section = getattr(config, self.section) if self.section else None
        return section if isinstance(section, Schedule) else None

    def settings(self, config: Config) -> Values:
        """All that its result depends on."""
        has_own = self.section and self.section not in self.shared
        values: Values = key_values(getattr(config, str(self.section))) if has_own else {}
        unchanged = unchanged_additions(config)
        for name in (name for name in self.shared if name not in unchanged):
            short = name.rpartition(".")[2]
            values[f"shared {name}" if short in values else short] = key_values(
                attrgetter(name)(config)
            )
        return self.in_effect(values, config)

    def check_settings(self, config: Config) -> None:
        if config.labels_per_class and config.label_share:
            raise UserError(
                f"labels_per_class={config.labels_per_class} and label_share={config.label_share} "
                "both say how many labels to use; set one of them to null."
            )
        if schedule := self.schedule(config):
            schedule.check(str(self.section))
        self.check(config)


def find_kind(name: str) -> Kind:
    return find(name, declared("KINDS"), Kind, "kind of node")
