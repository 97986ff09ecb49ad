"""The videos and the text files below a folder."""

import posixpath
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from csj_ray.datasets.frame_folders import FrameFolders
from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.video.folders.names import PICTURE_SUFFIX
from csj_ray.video.formats import NUMERIC_SUFFIXES, SUFFIXES

VIDEO_SUFFIX = rf"\.(?i:{'|'.join(sorted(SUFFIXES, key=len, reverse=True))})"
TEXT_SUFFIX = r"\.(?i:csv|list|lst|tsv|txt)"
TABLE_SUFFIX = r"\.(?i:json|jsonl|mat|ods|parquet|pickle|pkl|xlsx?)"  # lists that are not read
MAX_FILES = 20_000_000  # a folder of frames counts as one
PICTURES = "pictures"
KINDS_NAMED = 4
UNREACHABLE = -1  # the size of a dangling link, or of a file whose name is not UTF-8

_VIDEO_FILE = rf"{VIDEO_SUFFIX}|\.({'|'.join(NUMERIC_SUFFIXES)})"
_SCHEMA = pa.schema({"path": pa.large_string(), "size": pa.int64(), "mtime": pa.int64()})


@dataclass(frozen=True)
class Listing:
    root: Location
    videos: pa.RecordBatch  # path (from the root), size in bytes, mtime in ns
    texts: pa.Array  # paths from the root, with those of tables in other formats
    frames: dict[str, int] = field(default_factory=dict)  # of the videos that are folders, by path
    others: Counter[str] = field(default_factory=Counter)  # the remaining files, by kind

    @property
    def other_files(self) -> dict[str, int]:
        """How many are neither videos nor lists, under a reason for each of the usual kinds."""
        kinds = sorted(self.others, key=lambda kind: (-self.others[kind], kind))
        counts = Counter[str]()
        for place, kind in enumerate(kinds):
            name = kind if place < KINDS_NAMED else "other suffixes"
            counts[f"not a video ({name})"] += self.others[kind]
        return dict(counts)

    @property
    def paths(self) -> pa.Array:
        return self.videos["path"]


def listing_of(root: Location, files: list[tuple[str, int, int]]) -> Listing:
    """Of these videos alone, each as `Location.walk` gives it."""
    return Listing(root, _batch(files), _batch([])["path"])


def list_folder(root: Location) -> Listing:
    videos, texts, folders = [_batch([])], [_batch([])["path"]], FrameFolders()
    others, count, files = Counter[str](), 0, root.walk()
    while some := list(islice(files, 50_000)):
        found, rest = _sifted(_batch(some), _VIDEO_FILE)
        lists, rest = _sifted(rest, f"{TEXT_SUFFIX}|{TABLE_SUFFIX}")
        pictures, rest = _sifted(rest, PICTURE_SUFFIX)
        videos.append(found)
        texts.append(lists["path"])
        others[PICTURES] += folders.add(pictures)
        others.update(map(_kind, rest["path"].to_pylist()))
        count += len(some) - len(pictures)
        if count + len(folders.series) > MAX_FILES:
            raise UserError(f"{root} holds over {MAX_FILES:,} files; choose a folder inside it.")
    found = pa.concat_batches(videos)
    of_frames, frames, stray = folders.videos(found["path"])
    others[PICTURES] += stray
    found = pa.concat_batches([found, _batch(of_frames)])
    return Listing(root, found, pa.concat_arrays(texts), frames, +others)


def _sifted(files: pa.RecordBatch, suffix: str) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """Those with such a suffix, and the rest."""
    fits = pc.match_substring_regex(files["path"], f"({suffix})$")
    return files.filter(fits), files.filter(pc.invert(fits))


def _kind(path: str) -> str:
    return posixpath.splitext(path)[1].lower() or "no suffix"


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
