"""Every setting, with its type and its default. The defaults are the paper's."""

from dataclasses import dataclass, field
from typing import Any, Literal

from csj_ray.config.bounds import added, between, count
from csj_ray.config.data import DataConfig
from csj_ray.config.graph import NodeConfig, TableConfig
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.training import CheckpointConfig, ComputeConfig, MonitorConfig, Schedule
from csj_ray.features import declared

Runtime = Literal["auto", "debug", "local", "cluster"]
FEW_LABELS = ("labels_per_class", "label_share")


@dataclass
class Config:
    """The settings that nodes share. Each feature adds its own `Section` to them."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    seed: int = count(0, least=0)
    """The seed of the starting weights, the order of the data and every augmentation."""
    data: DataConfig = field(default_factory=DataConfig)
    evaluate_on: Literal["test", "validation"] = "test"
    """`validation` holds out a part of the training split and scores that, which leaves the test
    split unseen while you choose settings."""
    validation_share: float = between(0.2, 0.01, 0.9)
    """The share of the training split that is held out for validation, by group."""
    keep_validation_unseen: bool = added(False)
    """Whether pretraining leaves that share out, so that a `choose` node can judge on it."""
    labels_per_class: int | None = added(count(None))
    """Classifiers train on only so many videos of each class, drawn by the seed and spread over
    groups; null takes all."""
    label_share: float | None = added(between(None, 1e-6, 1))
    """In place of `labels_per_class`, the share of each class's videos, and at least one."""
    weights: str | None = None
    """The weights to start from: a file, a run, a published model as `hf:OWNER/MODEL`, or `random`;
    null takes a parent's, or else random ones."""
    clip: ClipConfig = field(default_factory=ClipConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    method: str = "csj"
    """The method of pretraining: `csj`, `distil`, `temporal`, or your own as `module:NAME`. Several
    that are joined by a plus, as in `csj+distil`, train together."""
    budget: str | float = added("30m")
    """The time that `adapt` sizes itself to, such as 90s, 30m or 2h."""
    train: Schedule = field(default_factory=Schedule)
    """The schedule of pretraining. The optimiser's rate decays along a cosine."""
    monitor: MonitorConfig = field(default_factory=MonitorConfig)
    custom: dict[str, Any] = field(default_factory=dict)
    """Any settings of your own methods and kinds."""
    compute: ComputeConfig = field(default_factory=ComputeConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    log_every: int = count(10)
    """The number of steps between two lines of the log."""

    @property
    def held_out(self) -> float | None:
        """The share of the training split that is scored in place of the test split."""
        return self.validation_share if self.evaluate_on == "validation" else None

    @property
    def has_few_labels(self) -> bool:
        return self.labels_per_class is not None or self.label_share is not None


@dataclass
class RunConfig:
    """The settings of a whole run."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    description: str = ""
    """One line on the recipe, which `csj recipes` shows."""
    output: str | None = None
    """The folder or URI for results; null is `runs/RECIPE`."""
    cache_dir: str | None = None
    """The folder or URI for indexes and frame caches; null is `$CSJ_CACHE` or `~/.cache/csj-ray`,
    and `OUTPUT/cache` on a cluster."""
    runtime: Runtime = "auto"
    """`debug` is one process without Ray, `local` starts Ray on this machine, and `cluster`
    attaches to one. `auto` is `cluster` inside a Ray job, and otherwise `local`."""
    only: str | None = None
    """Runs just this node and its ancestors."""
    scale: Literal["toy", "small"] | None = None
    """Shrinks every node: `toy` to seconds on generated videos, and `small` to minutes on the
    dataset at `data.root`."""
    retries: int = count(3, least=0)
    """How often a failed node is tried again, counted from its last new checkpoint."""
    wait_for_machines: int = count(1800, least=0)
    """The seconds to wait each time that a cluster must grow."""
    datasets: dict[str, DataConfig] = field(
        default_factory=lambda: {
            "hmdb51": DataConfig(dataset="hmdb51"),
            "kinetics": DataConfig(dataset="kinetics"),
            **declared("DATASETS"),
        }
    )
    """Further datasets, for recipes that use more than `data`."""
    nodes: dict[str, NodeConfig] = field(default_factory=dict)
    tables: dict[str, TableConfig] = field(default_factory=dict)
