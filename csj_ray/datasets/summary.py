"""What `csj scan` reports."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from csj_ray.datasets.account import as_paragraph
from csj_ray.datasets.dataset import Dataset
from csj_ray.datasets.splits.holdout import label_pairs

FORMAT = 1
SHOWN = 20  # the most classes, and the most problems of each kind, in the text


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts are of usable videos, but for `listed`."""
    splits, slots = dataset.splits, len(dataset.classes) + 1  # the first is for no label
    counts = {
        split: np.bincount(label_pairs(videos.rows)[1] + 1, minlength=slots)[1:].tolist()
        for split, videos in splits.items()
    }
    measures = ["frames", "fps", "width", "height", "file_bytes"]
    rows = pa.concat_tables([videos.rows.select(measures) for videos in splits.values()])
    frames, fps = rows["frames"].to_numpy(), rows["fps"].to_numpy()
    sizes = rows.group_by(["width", "height"]).aggregate([([], "count_all")])
    sizes = sizes.sort_by(
        [("count_all", "descending"), ("width", "ascending"), ("height", "ascending")]
    )
    return {
        "format": FORMAT,
        "root": str(dataset.root),
        "dataset": dataset.layout,
        **{key: dataset.account[key] for key in ("splits", "listed", "scored_split", "held_out")},
        "account": dataset.account,
        "classes": {
            name: {split: counts[split][label] for split in splits}
            for label, name in enumerate(dataset.classes)
        },
        "frames": _spread(frames),
        "seconds": _spread(frames / fps),
        "fps": _spread(fps),
        "bytes": _spread(rows["file_bytes"].to_numpy()),
        "sizes": {f"{row['width']}x{row['height']}": row["count_all"] for row in sizes.to_pylist()},
        "problems": [asdict(problem) for problem in dataset.problems],
        "passed_over": dataset.passed_over.to_pylist(),
    }


def as_text(summary: dict[str, Any]) -> str:
    lines = as_paragraph(summary["account"]).split("\n")
    for measure in ("frames", "seconds", "fps", "bytes"):
        if spread := summary[measure]:
            low, median, high = (f"{spread[key]:,}".removesuffix(".0") for key in spread)
            lines.append(f"  {measure}: {low} to {high}, median {median}")
    lines += _section("Frame sizes", [f"{size}: {n:,}" for size, n in summary["sizes"].items()])
    lines += _section(
        "Classes",
        [
            f"{name}: " + ", ".join(f"{count:,} {split}" for split, count in counts.items())
            for name, counts in summary["classes"].items()
        ],
    )
    kinds: dict[str, list[str]] = {}
    for problem in summary["problems"]:
        kind, colon, detail = problem["reason"].partition(":")
        kinds.setdefault(kind, []).append(problem["path"] + colon + detail)
    for kind, paths in kinds.items():
        lines += _section(f"Problem: {kind} ({len(paths):,})", paths)
    # A file's name must not be able to steer the terminal.
    return "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in lines)


def _spread(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    low, median, high = np.quantile(values, [0, 0.5, 1]).round(2).tolist()
    return {"min": low, "median": median, "max": high}


def _section(title: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - SHOWN:,} more, which --json lists"] if items[SHOWN:] else []
    return [title, *(f"  {item}" for item in items[:SHOWN] + more)] if items else []
