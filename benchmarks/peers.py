"""Calls functions in .venv-peers, which has torchcodec, torchvision and decord."""

import json
import multiprocessing
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

ROOT = Path(__file__).parents[1]
PYTHON = ROOT / ".venv-peers/bin/python"


@dataclass(frozen=True)
class Peers:
    process: subprocess.Popen[str]

    def __call__(self, function: str, **arguments: Any) -> Any:
        """`function` is "module:name" within this package. Arguments and answer travel as JSON."""
        print(json.dumps([function, arguments]), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            sys.exit(f"{function} failed; `make bench-install` sets up what it needs.")
        return json.loads(answer)


@contextmanager
def started() -> Iterator[Peers]:
    command, pipe = [PYTHON, "-m", "benchmarks.peers"], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as process:
        yield Peers(process)


if __name__ == "__main__":
    # By default each DataLoader's workers would import torch again, in the baseline's time.
    multiprocessing.set_start_method("fork")
    for line in sys.stdin:
        function, arguments = json.loads(line)
        with redirect_stdout(sys.stderr):
            answer = resolve_name(f"benchmarks.{function}")(**arguments)
        print(json.dumps(answer), flush=True)
