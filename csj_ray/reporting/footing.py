"""What stands beside a score, wherever it is shown: its videos, its interval, and its caveats."""

from collections.abc import Sequence
from typing import NamedTuple

from csj_ray.config.validation import Values

# Counts among a node's metrics: how each reads beside a score, and the note that explains it.
COUNTS = {
    "left_out": (
        "{:,} left out",
        "Left out are a node's missing or broken videos; in a mean, those of the node with most.",
    ),
    "overlap": (
        "{:,} overlapping left out of training",
        "Overlapping videos were listed for training, but duplicate a scored video or share its "
        "source.",
    ),
    "also_in_train": (
        "{:,} also in train",
        "Also in train are scored videos with a duplicate in the official training split.",
    ),
    "seen_unlabelled": (
        "{:,} seen without labels",
        "Seen without labels are scored videos that the starting weights were pretrained on, or "
        "spans of such a recording.",
    ),
    "weights_unrecorded": (
        "weights of unknown origin",
        "Weights of unknown origin have no record of their videos, and may have seen these.",
    ),
}
HEADLINES = (
    *("top1", "top5", "mAP", "recall@1", "recall@5"),
    *("f1@10", "f1@25", "f1@50", "edit", "accuracy"),
    *("knn", "completion", "monitor/recall@1"),
)


def headlines(metrics: Values) -> list[str]:
    """The scores that sum a node up. For a kind of the user's own, its first numbers."""
    if known := [name for name in HEADLINES if name in metrics]:
        return known
    if "loss" in metrics:
        return ["loss"]
    numbers = [name for name, value in metrics.items() if isinstance(value, float)]
    return [name for name in numbers if not name.endswith(("_low", "_high"))][:3]


def interval(metrics: Values, name: str) -> tuple[float, float] | None:
    low, high = metrics.get(f"{name}_low"), metrics.get(f"{name}_high")
    return None if low is None or high is None else (low, high)


class Sample(NamedTuple):
    """What a score was taken over. Zero is unknown."""

    size: int = 0
    groups: int = 0
    noun: str = "video"

    @staticmethod
    def behind(metrics: Values, name: str) -> Sample:
        if name.startswith("loss") or name == "completion":
            return Sample()
        prefix = "monitor/" * name.startswith("monitor/")
        noun, key = (
            ("image", "scored_images") if "scored_images" in metrics else ("video", "videos")
        )
        size, groups = (metrics.get(prefix + each) for each in (key, "groups"))
        size, groups = (round(n) if isinstance(n, int | float) else 0 for n in (size, groups))
        return Sample(size, groups, noun)

    def __str__(self) -> str:
        groups = f" in {self.groups:,} group{'s' * (self.groups > 1)}" * (
            0 < self.groups < self.size
        )
        return f"{self.size:,} {self.noun}{'s' * (self.size > 1)}{groups}"


def counts_text(counts: Values) -> list[str]:
    return [
        text.format(round(counts[name])) for name, (text, _) in COUNTS.items() if counts.get(name)
    ]


def one_line(metrics: Values, names: Sequence[str], split: str | None) -> list[str]:
    """A node's scores, for a terminal. `split` is from `scored_on`."""
    parts = []
    for name in names:
        bounds = interval(metrics, name)
        within = f" [{bounds[0]:.1f}, {bounds[1]:.1f}]" if bounds else ""
        parts.append(f"{name} {round(metrics[name], 2):g}{within}")
    if names and (sample := Sample.behind(metrics, names[0])).size:
        parts += filter(None, [str(sample), split])
    return parts + counts_text(metrics)


def scored_on(entry: Values) -> str | None:
    """Which videos, unless they are an official or the user's own test split."""
    account = entry.get("data") or {}
    if entry["config"]["evaluate_on"] == "validation":
        return "validation"
    if entry["kind"] == "pretrain":  # its monitor never sees the scored split
        return None
    if account.get("held_out"):
        return "held out by us"
    return "val" if account.get("scored_split") == "val" else None
