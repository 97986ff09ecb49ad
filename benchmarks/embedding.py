"""`csj embed` beside a plain script. Both are timed from start-up, with nothing indexed."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from benchmarks import peers
from benchmarks.command import csj, write_classifier
from benchmarks.timing import Row, compare, medians, seconds_of


def _ours(encoder: Path, folder: Path) -> None:
    with TemporaryDirectory() as scratch, mock.patch.dict(os.environ, CSJ_CACHE=scratch):
        csj("embed", encoder, folder, "-o", Path(scratch, "rows.parquet"))


def _plain(folder: Path) -> None:
    with peers.started() as peer:
        peer("plain_embedding:embed", paths=list(map(str, sorted(folder.glob("*/*")))))


def measure(data: Path) -> dict[str, Row]:
    """Seconds for a folder, with R2D3D-18 in fp32."""
    rows = {}
    with TemporaryDirectory() as scratch:
        encoder = write_classifier("R2D3D-18", Path(scratch))
        for name in ("ucf101", "kinetics400"):
            folder = data / "originals" / name
            rivals = {"ours": partial(_ours, encoder, folder), "plain": partial(_plain, folder)}
            seconds = medians({side: partial(seconds_of, run) for side, run in rivals.items()}, 3)
            rows[f"embed_{name}"] = compare(*seconds.values())
    return rows
