"""Where a command may write: over its own earlier file, but over no other without --force."""

import re
from collections.abc import Callable
from typing import NamedTuple

from csj_ray.errors import UserError
from csj_ray.storage import Location

_OTHER_FORMATS = (
    "arrow|avro|bin|ckpt|csv|db|feather|gif|gz|h5|hdf5|html?|jpe?g|jsonl?|list|lst|mat|md|np[yz]|"
    "onnx|orc|parquet|pb|pdf|pickle|pkl|png|pq|pth?|py|safetensors|sqlite|svg|tar|tflite|tsv|txt|"
    "xlsx?|xml|ya?ml|zip"
)


class Format(NamedTuple):
    name: str
    suffixes: str  # a pattern
    is_ours: Callable[[Location], bool]  # whether a command wrote the file in this format


def output_file(name: str, written: Format, force: bool, *inputs: Location) -> Location:
    """Checked before the work starts."""
    from csj_ray.datasets.listing import VIDEO_SUFFIX

    file = Location.of(name)
    if file.is_dir():
        raise UserError(f"{file} is a folder; give -o the name of a file.")
    if any(map(file.is_inside, inputs)) or re.search(VIDEO_SUFFIX + "$", file.name):
        raise UserError(f"{file} names an input or a video; give -o another name.")
    suffix = re.search(rf"\.({_OTHER_FORMATS})$", file.name.lower())
    if suffix and not re.fullmatch(written.suffixes, suffix[1]):
        raise UserError(
            f"The output is {written.name}, but '{file.name}' names another format; give -o a "
            f"name that ends in .{written.suffixes.partition('|')[0]}."
        )
    if file.exists() and file.info().size and not force and not written.is_ours(file):
        raise UserError(
            f"{file} exists, and this command did not write it; give -o another name, or add "
            "--force to replace it."
        )
    return file


def _is_features(file: Location) -> bool:
    from csj_ray.evaluation.embeddings import read_origin

    try:
        return bool(read_origin(file))
    except UserError:
        return False


def _is_export(file: Location) -> bool:
    from csj_ray.models.tensor_file import read_description

    return "preprocessing" in read_description(file.read_bytes())


def _has(mark: bytes) -> Callable[[Location], bool]:
    return lambda file: mark in file.read_bytes()


FEATURES = Format("Parquet", "parquet|pq", _is_features)
SAFETENSORS = Format("safetensors", "safetensors", _is_export)
ONNX = Format("ONNX", "onnx", _has(b'"done_by_the_encoder"'))
PNG = Format("PNG", "png", _has(b"Software\0csj-ray"))
