"""A local run in a process of its own, for a caller whose process must stay as it is.

Ray decides where it listens as it is imported, and takes its token from the environment. Only a
new process can keep it to this machine, whatever the caller has imported or will start later.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from csj_ray.errors import UserError


def run_apart(recipe: str, words: Sequence[str]) -> str:
    """The id of the run. An interrupt is passed on, and acts as Ctrl-C does on `csj run`."""
    is_terminal = sys.stderr.isatty() and sys.stderr is sys.__stderr__
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        with subprocess.Popen(
            [sys.executable, "-u", "-P", "-m", __name__, str(answer), recipe, *words],
            stdin=subprocess.PIPE,  # never written to: it closes when this process ends
            stdout=sys.stderr if is_terminal else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,
            text=True,
            errors="backslashreplace",
        ) as process:
            relay = threading.Thread(target=_relay, args=(process,), daemon=True)
            relay.start()
            was_interrupted = _wait(process)
            relay.join()
        found = json.loads(answer.read_bytes()) if answer.exists() else {}
    if was_interrupted:
        raise KeyboardInterrupt("The run has stopped; the same call goes on from here.")
    if "error" in found:
        raise UserError(found["error"])
    if "id" not in found:
        raise RuntimeError(
            f"The run's process ended with the code {process.returncode}; see its output above."
        )
    return str(found["id"])


def _relay(process: subprocess.Popen[str]) -> None:
    """A notebook shows only what goes through `sys.stderr`."""
    for line in process.stdout or []:
        print(line, end="", file=sys.stderr, flush=True)


def _wait(process: subprocess.Popen[str]) -> bool:
    was_interrupted = False
    while True:
        try:
            process.wait()
            return was_interrupted
        except KeyboardInterrupt:
            was_interrupted = True
            process.send_signal(signal.SIGINT)


def _stop_with_the_caller() -> None:
    """A notebook's kernel may be restarted, and must leave no run behind."""
    os.read(0, 1)
    for stream in (1, 2):  # nobody reads them now
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os.kill(os.getpid(), signal.SIGTERM)


def _main(answer: str, recipe: str, *words: str) -> None:
    threading.Thread(target=_stop_with_the_caller, daemon=True).start()
    try:
        from csj_ray.config.recipe import load_recipe
        from csj_ray.runtime.api import run_here

        found = {"id": run_here(load_recipe(recipe, words))}
    except (UserError, OSError) as error:
        found = {"error": str(error)}
    except KeyboardInterrupt:
        return
    Path(answer).write_text(json.dumps(found))


if __name__ == "__main__":
    _main(*sys.argv[1:])
