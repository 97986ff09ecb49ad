"""Writes settings, logged rows and final scores as TensorBoard events, on a disk or at a URI."""

import io
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from csj_ray.config.validation import flattened
from csj_ray.storage import Location

UPLOAD_EVERY = 120  # seconds


class TensorBoardLog:
    def __init__(self, folder: Location, first_step: int, settings: Mapping[str, Any]) -> None:
        self.file = folder / f"events.out.tfevents.{time.time():.6f}"
        self._unwritten = io.BytesIO()
        self._written = -float("inf")
        self._record(Event(file_version="brain.Event:2"))
        # This has TensorBoard drop what a lost attempt logged after its last checkpoint.
        self._record(Event(step=first_step, session_log=SessionLog(status=SessionLog.START)))
        self._describe(flattened(settings), folder.name)

    def add(self, row: Mapping[str, float]) -> None:
        event = Event(step=int(row["step"]))
        for name in row.keys() - {"step", "last_loss"}:
            event.summary.value.add(tag=name, simple_value=row[name])
        self._record(event)
        if self.file.is_local or time.monotonic() - self._written > UPLOAD_EVERY:
            self.flush()

    def _describe(self, settings: Mapping[str, Any], name: str) -> None:
        """For the HParams tab, which takes only numbers and strings, and for the Text tab."""
        plain = {
            key: value if isinstance(value, str | int | float) else json.dumps(value)
            for key, value in settings.items()
        }
        lines = "".join(f"    {key}: {json.dumps(value)}\n" for key, value in settings.items())
        if settings:
            self._record(Event(summary=hparams_pb(plain, trial_id=name)))
            self._record(Event(summary=text_pb("settings", lines)))

    def flush(self) -> None:
        """An object store cannot append, so there the whole file goes up again."""
        self._written = time.monotonic()
        with suppress(OSError):  # the rows are in the checkpoints too
            if self.file.is_local:
                path = Path(self.file.path)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as file:
                    file.write(self._unwritten.getvalue())
                self._unwritten = io.BytesIO()
            else:
                self.file.write_bytes(self._unwritten.getvalue())

    def _record(self, event: Event) -> None:
        event.wall_time = time.time()
        RecordWriter(self._unwritten).write(event.SerializeToString())


def log_scores(folder: Location, settings: Mapping[str, Any], metrics: Mapping[str, Any]) -> None:
    """A node's final numbers, under "final/", at its last step."""
    step = int(metrics.get("steps") or 0)
    scores = {f"final/{name}": v for name, v in metrics.items() if isinstance(v, int | float)}
    log = TensorBoardLog(folder, step + 1, settings)
    log.add({"step": step, **scores})
    log.flush()
