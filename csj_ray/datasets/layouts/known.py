"""Public datasets whose tables need only their columns to be named."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, ColumnsConfig, DataConfig
from csj_ray.datasets.layouts.labelled_rows import Rows, manifest_of
from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest
from csj_ray.datasets.layouts.path_lists import read_list
from csj_ray.datasets.names import split_named
from csj_ray.datasets.text import heading_key
from csj_ray.storage import Location


@dataclass(frozen=True)
class Known:
    columns: ColumnsConfig  # unless data.columns says otherwise
    label: str  # the heading of a column that the test list may lack
    spelt: Callable[[pa.Array], pa.Array] = lambda labels: labels

    def read(self, source: DatasetFiles) -> Manifest:
        source = replace(source, data=self._filled_in(source.data))
        lists = [self._rows(file, source) for file in source.lists]
        for cells in (rows.table.cells for rows in lists if "label" in rows.table.cells):
            cells["label"] = self.spelt(cells["label"])
        return manifest_of(lists, source.data, is_official=True)

    def _rows(self, file: Location, source: DatasetFiles) -> Rows:
        label, data = self.label, source.data
        if data.columns.label and split_named(file.name, data.names) == "test":  # may lack it
            label = re.escape(heading_key(data.columns.label))
            source = replace(source, data=replace(data, columns=replace(data.columns, label=None)))
        return read_list(file, source, {"label": (label,)})

    def _filled_in(self, data: DataConfig) -> DataConfig:
        given = {role: name for role, name in asdict(data.columns).items() if name}
        columns = replace(self.columns, **given)
        return replace(data, columns=columns, multilabel=bool(data.multilabel))


SSV2 = Known(
    ColumnsConfig("id"), "template", lambda names: pc.replace_substring_regex(names, r"[\[\]]", "")
)
# The same people cook in every split, so only a recording is a group.
EPIC = Known(ColumnsConfig("video_id", group=NO_COLUMN), "verb_class")
ACTIVITYNET = Known(ColumnsConfig("video_id", split="subset"), "label")
