"""HMDB51: a CLASS_test_splitN.txt for each class and split, with a tag for each video."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest, entries
from csj_ray.datasets.listing import VIDEO_SUFFIX
from csj_ray.datasets.names import file_names, find_by_name, joined, source_videos
from csj_ray.datasets.text import SEPARATOR, Lines, as_paths
from csj_ray.errors import UserError

LIST_NAME = r"(.+)_test_split(\d+)\.txt"

_TAGS = {"train": "1", "test": "2"}  # 0 is in neither
_VIDEO = rf'(?P<name>.+{VIDEO_SUFFIX})"?{SEPARATOR}+"?(?P<tag>[012])(?:\.0+)?"?'


def read_hmdb51(source: DatasetFiles) -> Manifest:
    named = [re.fullmatch(LIST_NAME, file.name, re.IGNORECASE) for file in source.lists]
    lists = {(n[1], int(n[2])): file for n, file in zip(named, source.lists, strict=True) if n}
    classes = sorted({name for name, _ in lists})
    parts = []
    for label, name in enumerate(classes):
        if (name, source.split) not in lists:
            raise UserError(
                f"{source.lists[0].parent} has no {name}_test_split{source.split}.txt; restore "
                "it, or choose another split."
            )
        lines = Lines.read(lists[name, source.split])
        fields = lines.records(_VIDEO, "a video and its tag, 0, 1 or 2")[1]
        videos = file_names(as_paths(fields["name"]))
        # One film gives clips to many classes, and its name is what comes before the class.
        groups = pc.replace_substring_regex(source_videos(videos), f"_{re.escape(name)}$", "")
        part = {"listed": joined(f"{name}/", videos), "group": groups, "tag": fields["tag"]}
        parts.append(pa.record_batch({**part, "label": [label] * len(videos)}))
    everything, splits = pa.concat_batches(parts), {}
    for split, tag in _TAGS.items():
        rows = everything.filter(pc.equal(everything["tag"], tag))
        files = find_by_name(source.listing, rows["listed"])
        splits[split] = entries(rows["listed"], files, rows["label"], rows["group"])
    return Manifest(tuple(classes), splits, [lists[name, source.split] for name in classes])
