"""Which videos to use."""

from dataclasses import dataclass, field
from typing import Literal

from csj_ray.config.bounds import added, between, positive

NO_COLUMN = "none"
FOLDER_LABEL = "folder"


@dataclass
class ColumnsConfig:
    """The headings of a table's columns. null recognises one, and "none" reads none."""

    path: str | None = None
    """The column of video files."""
    label: str | None = None
    """The column of classes, or `folder` for the folder that each video is in."""
    split: str | None = None
    """The column that says which split a row is in."""
    group: str | None = None
    """The column of sources, such as people. A source's videos stay on one side of a split."""
    # The repr names the folder that remembers held-out videos, so it leaves these out.
    start: str | None = added(field(default=None, repr=False))
    """The column of the times at which spans start."""
    end: str | None = added(field(default=None, repr=False))
    """The column of the times at which spans end."""
    unit: Literal["seconds", "milliseconds", "frames"] | None = added(
        field(default=None, repr=False)
    )
    """What those times count; null goes by their headings, and is otherwise seconds."""


@dataclass
class SplitNames:
    """What the dataset calls each split: a folder, a list, or a value of the split column."""

    train: str | int | bool | None = None
    """The name of the training split; null recognises the usual ones."""
    val: str | int | bool | None = None
    """The name of the validation split; null recognises the usual ones."""
    test: str | int | bool | None = None
    """The name of the test split; null recognises the usual ones."""


@dataclass
class DataConfig:
    """A dataset: where it is, how it is laid out, and which part of it is scored."""

    root: str | None = None
    """The dataset's folder or URI, as it was downloaded."""
    dataset: str = "auto"
    """Its layout, or your own as `module:NAME`. `auto` recognises it, and `toy` needs no root."""
    split: int = 1
    """Which official split to use, where there are several."""
    annotations: str | None = None
    """The list, or the folder of lists, if it is not in or beside the root."""
    max_missing: float = 0.25
    """The share of a split that may be missing or broken. Kinetics loses videos every year."""
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    names: SplitNames = field(default_factory=SplitNames)
    score_on: Literal["test", "val"] | None = None
    """The split that is scored; null is `test`, or `val` for Kinetics."""
    test_share: float | None = None
    """The share that is held out where there is no split to score; null is a fifth, if any node
    scores."""
    unlisted: bool | None = None
    """Whether to pretrain on videos that no list names; null means yes."""
    find_copies: bool | None = None
    """Whether to look for re-encoded copies; null looks only where a split has to be made."""
    official: bool = False
    """Refuses any but the dataset's official lists, and uses no video outside them."""
    folder_fps: float | None = added(positive(None))
    """The rate at which folders of frames were extracted; null takes them as 30 fps, and refuses
    spans of them in seconds."""
    max_overrun: float = added(between(0.5, 0))
    """The seconds by which a span may end after its video does. It is then cut short."""
    multilabel: bool | None = added(None)
    """Whether a video may have several labels; null means yes if a cell plainly holds several."""
    seconds_per_draw: float | None = added(positive(None))
    """An epoch of pretraining draws from a video once for each so many seconds, and at least once.
    null is 10, but draws once from each if all are under 30 seconds, or of UCF101, HMDB51 or
    Kinetics."""
