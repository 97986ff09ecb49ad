"""How a running node talks to whoever watches it: through small files in its folder."""

import threading
import time
from contextlib import suppress
from typing import Any

from csj_ray.storage import Location

PROGRESS_FILE, LOG_FILE, HISTORY_FILE = "progress.json", "log.txt", "history.json"
FORMAT_VERSION = 1
MOST_NOTES = 50  # in the progress file; the log has all


class Interrupted(Exception):
    """The run was asked to stop, and this node has kept what it can."""


def append_to_log(folder: Location, text: str) -> None:
    log = folder / LOG_FILE
    with suppress(OSError):  # a log that cannot be written must not hide what it would have said
        before = log.read_bytes() if log.exists() else b""
        log.write_bytes(before + f"{time.strftime('%F %T')} {text}\n".encode(), durable=False)


def seconds_between(folder: Location) -> float:
    """Between two writes of a progress file."""
    return 1 if folder.is_local else 5


def read_progress(folder: Location) -> dict[str, Any]:
    """`phase`, `done`, `total`, `detail`, `notes`, `checkpoint` and `time`; or nothing yet."""
    try:
        return dict((folder / PROGRESS_FILE).read_json())
    except OSError, ValueError:
        return {}


class Journal:
    """Without a folder it keeps nothing, which suits every worker but the first."""

    def __init__(self, folder: Location | None = None, stop_file: Location | None = None) -> None:
        self.folder, self.stop_file = folder, stop_file
        self.stop_requested = False
        self._state: dict[str, Any] = {"format_version": FORMAT_VERSION, "notes": []}
        self._written, self._writing = 0.0, threading.Lock()

    def note(self, text: str) -> None:
        """Tells the user, and the log."""
        if self.folder is not None:
            append_to_log(self.folder, text)
            self._state["notes"] = [*self._state["notes"], text][-MOST_NOTES:]
            self._write()

    def checkpointed(self, step: int) -> None:
        self._state["checkpoint"] = step
        self._write()

    def update(self, phase: str, done: int, total: int, detail: str = "") -> None:
        """Cheap enough for every step: it touches storage only now and then."""
        self._state |= {"phase": phase, "done": done, "total": total, "detail": detail}
        if not self.folder or time.monotonic() - self._written < seconds_between(self.folder):
            return
        if self.folder.is_local:
            self._write()
        elif not self._writing.locked():  # a step never waits for an object store
            self._written = time.monotonic()
            threading.Thread(target=self._write, daemon=True).start()

    def advance(self, phase: str, done: int, total: int) -> None:
        """`update`, for work that has nothing to keep if it is asked to stop."""
        self.update(phase, done, total)
        if self.stop_requested:
            raise Interrupted

    def _write(self) -> None:
        self._written = time.monotonic()
        if self.folder is not None:
            # Training goes on; a checkpoint will report lasting trouble.
            with self._writing, suppress(OSError):
                self.stop_requested = self.stop_file is not None and self.stop_file.exists()
                state = {**self._state, "time": time.time()}
                (self.folder / PROGRESS_FILE).write_json(state, durable=False)
