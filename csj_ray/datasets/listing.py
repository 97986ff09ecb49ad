"""The videos and the text files below a folder."""

from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.errors import UserError
from csj_ray.storage import Location

VIDEO_SUFFIX = r"\.(?i:3gp|avi|flv|m2ts|m4v|mkv|mov|mp4|mpeg|mpg|mts|mxf|ogv|ts|webm|wmv)"
TEXT_SUFFIX = r"\.(?i:csv|list|lst|tsv|txt)"
TABLE_SUFFIX = r"\.(?i:json|jsonl|mat|ods|parquet|pickle|pkl|xlsx?)"  # lists that are not read
MAX_FILES = 20_000_000
UNREACHABLE = -1  # the size of a dangling link, or of a file whose name is not UTF-8

_SCHEMA = pa.schema({"path": pa.large_string(), "size": pa.int64(), "mtime": pa.int64()})


@dataclass(frozen=True)
class Listing:
    root: Location
    videos: pa.RecordBatch  # path (from the root), size in bytes, mtime in ns
    texts: pa.Array  # paths from the root, with those of tables in other formats

    @property
    def paths(self) -> pa.Array:
        return self.videos["path"]


def listing_of(root: Location, files: list[tuple[str, int, int]]) -> Listing:
    """Of these videos alone, each as `Location.walk` gives it."""
    return Listing(root, _batch(files), _batch([])["path"])


def list_folder(root: Location) -> Listing:
    batches, count = [_batch([])], 0
    files = root.walk()
    while batch := list(islice(files, 50_000)):
        count += len(batch)
        if count > MAX_FILES:
            raise UserError(f"{root} holds over {MAX_FILES:,} files; choose a folder inside it.")
        batches.append(_batch(batch))
    found = pa.concat_batches(batches)
    is_video = pc.match_substring_regex(found["path"], VIDEO_SUFFIX + "$")
    others = found["path"].filter(pc.invert(is_video))
    texts = others.filter(pc.match_substring_regex(others, f"({TEXT_SUFFIX}|{TABLE_SUFFIX})$"))
    return Listing(root, found.filter(is_video), texts)


def _batch(files: list[tuple[str, int, int]]) -> pa.RecordBatch:
    columns = [[file[column] for file in files] for column in range(len(_SCHEMA))]
    try:
        return pa.record_batch(columns, schema=_SCHEMA)
    except UnicodeEncodeError:
        return _batch([_printable(*file) for file in files])


def _printable(path: str, size: int, mtime: int) -> tuple[str, int, int]:
    name = path.encode(errors="surrogateescape")
    text = name.decode(errors="backslashreplace")
    return text, size if text.encode() == name else UNREACHABLE, mtime
