"""UCF101: classInd.txt, and a trainlistNN.txt and a testlistNN.txt for each split."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest, entries
from csj_ray.datasets.listing import VIDEO_SUFFIX
from csj_ray.datasets.names import find_by_name, positions, source_videos
from csj_ray.datasets.text import SEPARATOR, WHOLE_NUMBER, Lines, as_paths, whole_numbers
from csj_ray.errors import UserError
from csj_ray.storage import Location

LIST_NAME = r"classind\.txt|(train|test)list\d\d\.txt"

_CLASS = rf'"?(?P<number>{WHOLE_NUMBER})"?{SEPARATOR}+"?(?P<name>[^\t,;|"]*[^\s\p{{Z}},;|"])"?'
_VIDEO = rf'(?P<path>[^\t,;|]+{VIDEO_SUFFIX})"?(?:{SEPARATOR}+"?(?P<label>{WHOLE_NUMBER})"?)?'


def read_ucf101(source: DatasetFiles) -> Manifest:
    lines, fields = Lines.read(_list(source, "classInd.txt")).records(
        _CLASS, "a number and a class"
    )
    numbers, keys = whole_numbers(fields["number"]), pc.utf8_lower(fields["name"])
    for values in (pa.array(numbers), keys):
        lines.require(positions(values, values) == np.arange(len(keys)), "repeats a class")
    order = np.argsort(numbers)
    classes, numbers, keys = fields["name"].take(order), numbers[order], keys.take(order)

    splits, used = {}, [_list(source, "classInd.txt")]
    for split in ("train", "test"):
        file = _list(source, f"{split}list{source.split:02}.txt")
        used.append(file)
        lines, fields = Lines.read(file).records(_VIDEO, "Class/video.avi and perhaps its number")
        listed = as_paths(fields["path"])
        # The test lists have no labels, so the folder is the class.
        folders = pc.extract_regex(listed, r"(?P<folder>[^/]*)/[^/]*$").field("folder")
        labels = positions(pc.utf8_lower(folders), keys)
        lines.require(labels >= 0, "is not in the folder of a class in classInd.txt")
        given = whole_numbers(pc.replace_substring_regex(fields["label"], "^$", "-1"))
        agrees = (given < 0) | (given == numbers[labels])
        lines.require(agrees, "does not have the number that classInd.txt gives its folder")
        files = find_by_name(source.listing, listed)
        splits[split] = entries(listed, files, labels, source_videos(listed))
    return Manifest(tuple(classes.to_pylist()), splits, used)


def _list(source: DatasetFiles, name: str) -> Location:
    for file in source.lists:
        if file.name.lower() == name.lower():
            return file
    raise UserError(
        f"{source.lists[0].parent} has no {name}, which split {source.split} of UCF101 needs; "
        "restore it, or choose another split."
    )
