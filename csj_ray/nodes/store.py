"""The nodes' folders in an output. A node is done when its result is there."""

import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from csj_ray.storage import Location, check_format

FORMAT_VERSION = 1
REFUSED_FILE = "refused.json"  # the videos lost by an attempt that lost too many
_LOCK = ".lock"
Result = dict[str, Any]


@dataclass(frozen=True)
class Store:
    output: Location

    def folder(self, kind: str, key: str) -> Location:
        return self.output / "nodes" / f"{plain(kind)}-{key}"

    def tensorboard(self, name: str, key: str) -> Location:
        return self.output / "tensorboard" / f"{plain(name)[:150]}-{key[:8]}"

    def relative(self, folder: Location) -> str:
        return self.output.path_to(folder)


def plain(name: str) -> str:
    """A name that any filesystem takes."""
    return re.sub(r"[^\w=.,+-]+", "_", name, flags=re.ASCII).strip("_")


def read_result(folder: Location, budget: float = 1.0) -> Result | None:
    return _read(_result_file(folder, budget))


def _read(file: Location) -> Result | None:
    if not file.exists():
        return None
    try:
        result = dict(file.read_json())
    except ValueError:  # damaged since it was written, so the node runs again
        return None
    check_format(result.get("format_version"), FORMAT_VERSION, file)
    return result


def write_result(folder: Location, budget: float, result: Result) -> None:
    _result_file(folder, budget).write_json({"format_version": FORMAT_VERSION, **result})


def lost_videos(folder: Location) -> dict[str, str]:
    """Why each video could not be decoded, in the folder's last finished attempt."""
    stored = read_result(folder) or _read(folder / REFUSED_FILE) or {}
    return dict(stored.get("undecodable", {}))


def write_refusal(folder: Location, lost: dict[str, str]) -> None:
    (folder / REFUSED_FILE).write_json({"format_version": FORMAT_VERSION, "undecodable": lost})


def claim(folder: Location) -> ExitStack | None:
    """Keeps other runs out of a node until it is closed, or this process dies. None if one is in.

    Object stores have no locks. There, two runs may both compute a node, and each file is whole.
    """
    held = ExitStack()
    if folder.is_local:
        Path(folder.path).mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(FileLock(Path(folder.path, _LOCK), blocking=False))
        except Timeout:
            return None
    return held


def is_claimed(folder: Location) -> bool:
    """Whether a run is in a node. Asking creates nothing."""
    if not (folder.is_local and (folder / _LOCK).exists()):
        return False
    with suppress(PermissionError):  # then nothing in it can be deleted either
        if (held := claim(folder)) is None:
            return True
        held.close()
    return False


def _result_file(folder: Location, budget: float) -> Location:
    return folder / ("result.json" if budget == 1 else f"result-at-{budget:.6f}.json")
