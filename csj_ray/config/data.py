"""Which videos to use."""

from dataclasses import dataclass, field
from typing import Literal

NO_COLUMN = "none"


@dataclass
class ColumnsConfig:
    """The headings of a table's columns. null recognises one, and "none" reads none."""

    path: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | None = None  # the source, such as a person: its videos are never parted


@dataclass
class SplitNames:
    """What the dataset calls each split: a folder, a list, or a value of the split column."""

    train: str | int | bool | None = None
    val: str | int | bool | None = None
    test: str | int | bool | None = None


@dataclass
class DataConfig:
    root: str | None = None  # the dataset's folder or URI, as downloaded
    dataset: str = "auto"  # its layout; "auto" recognises it, and "toy" needs no root
    split: int = 1  # which official split, where there are several
    annotations: str | None = None  # the folder or file of lists, if they are not by the root
    # The share of a split that may be missing or broken: Kinetics loses videos every year.
    max_missing: float = 0.25
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    names: SplitNames = field(default_factory=SplitNames)
    score_on: Literal["test", "val"] | None = None  # null: test, but val for Kinetics
    # Held out where there is no split to score on. null: a fifth, if any node scores.
    test_share: float | None = None
    unlisted: bool | None = None  # whether to pretrain on videos that no list names; null: yes
    find_copies: bool | None = None  # re-encoded ones; null: only where we make the split
    official: bool = False  # refuses any but the official lists, and keeps to them
