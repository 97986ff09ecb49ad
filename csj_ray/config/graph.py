"""The nodes of a recipe, and the tables that its report shows."""

from dataclasses import dataclass, field
from typing import Any, Literal

from csj_ray.config.bounds import count


@dataclass
class SearchConfig:
    """Tries several settings of one node on validation videos. The best stands for the node."""

    space: dict[str, dict[str, list[Any]]]
    """For each setting, `grid` or `choice` with its values, or `uniform`, `loguniform` or `randint`
    with its bounds."""
    metric: str
    """The node's metric that ranks the trials; for pretraining, `monitor/recall@1`."""
    mode: Literal["max", "min"] = "max"
    """Whether the highest or the lowest value of the metric wins."""
    samples: int = count(1)
    """The number of draws from the space. Each is a whole grid, if the space has one."""
    searcher: str = "random"
    """`random`, or the name of one of Ray Tune's, such as `optuna`, whose package you install."""
    concurrent: int = count(4)
    """The most trials that run at a time."""
    rungs: int = count(1)
    """The rungs of ASHA. With three, trials are compared after 1/9 and 1/3 of the schedule; with
    one, all run to the end."""
    reduction: int = count(3, least=2)
    """One in this many trials goes on from each rung."""


@dataclass
class NodeConfig:
    """One step of a recipe, such as a pretraining or an evaluation."""

    kind: str
    """What the node does, or your own kind as `module:NAME`."""
    parents: list[str] = field(default_factory=list)
    """The nodes that must finish first. It takes its weights from the first that has some."""
    set: dict[str, Any] = field(default_factory=dict)
    """Settings of this node and its descendants."""
    search: SearchConfig | None = None
    needs_labels: bool = False
    """If true, a dataset without labels leaves it and its descendants out, and the run goes on."""


@dataclass
class ColumnConfig:
    """A column of a table in the report."""

    title: str
    """The column's heading."""
    metric: str
    """The metric that it shows. `step`, in the first column, gives each logged step a row."""
    digits: int | None = count(None, least=0)
    """The number of decimals."""


@dataclass
class RowConfig:
    """A row of a table in the report."""

    label: str
    """The row's heading."""
    nodes: list[str | None] = field(default_factory=list)
    """The node that fills each column, or one node for all of them."""
    paper: list[float | None] = field(default_factory=list)
    """A published figure for each column, to show beside the measured one."""


@dataclass
class TableConfig:
    """A table in the report."""

    title: str
    """The table's caption."""
    columns: list[ColumnConfig]
    rows: list[RowConfig]
    spread: Literal["deviation", "error"] = "deviation"
    """Whether the standard deviation or the standard error over seeds follows each mean."""
    plot: Literal["linear", "log"] | None = None
    """Draws the second column over the first, whose axis has this scale."""
