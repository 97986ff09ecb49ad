"""The long videos of one split, with every frame's label."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from csj_ray.datasets.table import VideoTable
from csj_ray.tasks.segmentation.data.frame_labels import Runs


@dataclass(frozen=True, eq=False, repr=False)
class LongVideos(VideoTable):
    """Its rows also have a `name`. Those of feature files have `index_features`' columns."""

    truths: Mapping[str, Runs]  # by name

    @property
    def titles(self) -> list[str]:
        """What MS-TCN's files call the videos."""
        return list(self.rows["name"].to_pylist())

    @cached_property
    def fingerprint(self) -> str:
        labels = [(name, vars(self.truths[name])) for name in self.titles]
        return hashlib.sha256(json.dumps([super().fingerprint, labels]).encode()).hexdigest()
