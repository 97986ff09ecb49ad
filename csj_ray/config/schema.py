"""Every setting, with its type and its default. The defaults are the paper's."""

from dataclasses import dataclass, field
from typing import Any, Literal

from csj_ray.config.bounds import between, count
from csj_ray.config.data import DataConfig
from csj_ray.config.graph import NodeConfig, TableConfig
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.training import CheckpointConfig, ComputeConfig, MonitorConfig, Schedule
from csj_ray.features import declared

Runtime = Literal["auto", "debug", "local", "cluster"]


@dataclass
class Config:
    """The settings that nodes share. Each feature adds its own `Section` to them."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    seed: int = count(0, least=0)
    data: DataConfig = field(default_factory=DataConfig)
    evaluate_on: Literal["test", "validation"] = "test"
    validation_share: float = between(0.2, 0.01, 0.9)  # of the training split, by group
    weights: str | None = None  # a file, or "random"; null takes a parent's, or else random ones
    clip: ClipConfig = field(default_factory=ClipConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    method: str = "csj"  # of pretraining; or your own, as "module:NAME"
    train: Schedule = field(default_factory=Schedule)  # pretraining
    monitor: MonitorConfig = field(default_factory=MonitorConfig)
    custom: dict[str, Any] = field(
        default_factory=dict
    )  # free-form, for a user's own methods and kinds
    compute: ComputeConfig = field(default_factory=ComputeConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    log_every: int = count(10)  # steps

    @property
    def held_out(self) -> float | None:
        """The share of the training split that is scored in place of the test split."""
        return self.validation_share if self.evaluate_on == "validation" else None


@dataclass
class RunConfig:
    """The settings of a whole run."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    description: str = ""
    output: str | None = None  # a folder or URI; null is runs/RECIPE
    cache_dir: str | None = (
        None  # for indexes and frames; null is the user's, or the output's on a cluster
    )
    runtime: Runtime = "auto"  # cluster inside a Ray job, and otherwise local
    only: str | None = None  # a node to run, with its ancestors
    scale: Literal["toy", "small"] | None = None  # shrinks every node
    retries: int = count(3, least=0)  # of a failed node, since its last new checkpoint
    wait_for_machines: int = count(1800, least=0)  # seconds, each time that a cluster must grow
    datasets: dict[str, DataConfig] = field(  # for recipes that use more than `data`
        default_factory=lambda: {
            "hmdb51": DataConfig(dataset="hmdb51"),
            "kinetics": DataConfig(dataset="kinetics"),
            **declared("DATASETS"),
        }
    )
    nodes: dict[str, NodeConfig] = field(default_factory=dict)
    tables: dict[str, TableConfig] = field(default_factory=dict)
