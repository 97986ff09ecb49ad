"""Times the commands that read an output, with start-up, on many runs and on ten times as many.

python -m benchmarks.runs
"""

import copy
import json
import os
import shutil
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.command import csj
from benchmarks.timing import seconds_of
from csj_ray.records import Record, read_record
from csj_ray.storage import Location

TINY = ["scale=toy", "model.depth=10", "model.width=4", "monitor.videos=0", "runtime=debug"]
SCORED = {
    kind: {"kind": kind, "parents": ["pretrain"]} for kind in ("finetune", "probe", "retrieval")
}
RECIPE = {
    "nodes": {"cache": {"kind": "cache"}, "pretrain": {"kind": "pretrain", "parents": ["cache"]}}
    | SCORED,
    "checkpoint": {"every_steps": 1},
}
SHORT = [f"{section}.max_steps=2" for section in ("train", "finetune", "probe")]


def _repeated(record: Record, count: int, folder: Path) -> Path:
    """An output in which the run was made again at other learning rates. Only its first run has
    the node `first`, so that a command has to look through all the others for it."""
    for number in range(count):
        run, results = copy.deepcopy((record.run, record.results))
        if number == 0:
            results["first"], run["nodes"]["first"] = results["pretrain"], run["nodes"]["pretrain"]
        for name in record.results:
            entry, key = results[name], uuid.uuid4().hex[:20]
            source, path = record.output / entry["folder"], f"nodes/{entry['kind']}-{key}"
            shutil.copytree(source.path, folder / path, copy_function=os.link)
            entry["key"], entry["config"]["train"]["lr"] = key, (number + 1) * 1e-5
            entry["folder"] = run["nodes"][name]["folder"] = path
        Record(Location.of(folder), run | {"id": f"run{number:06}"}, results).write()
    return folder


def _show(what: str, *words: object, rounds: int = 3) -> None:
    seconds = median(seconds_of(partial(csj, *words)) for _ in range(rounds))
    print(f"{what}: {seconds:.2f} s", flush=True)


def _from_python(words: list[str]) -> None:
    code = "import sys, csj_ray; csj_ray.run(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", code, *words], check=True, capture_output=True)


def main(folder: Path) -> None:
    os.environ["CSJ_CACHE"] = str(folder / "cache")
    (folder / "recipe.yaml").write_text(json.dumps(RECIPE))
    words = [str(folder / "recipe.yaml"), *TINY, *SHORT, f"output={folder / 'one'}"]
    csj("run", *words)
    record = read_record(Location.of(folder / "one"))
    _show("--version", "--version")
    _show("csj run, all reused", "run", *words, rounds=1)
    print(f"csj_ray.run, all reused: {seconds_of(partial(_from_python, words)):.2f} s")
    for count in (100, 1000):
        output = _repeated(record, count, folder / str(count))
        chosen = [f"--run={number + 1}" for number in range(count // 50)]
        _show(f"runs, {count} runs", "runs", output)
        _show(f"report, {len(chosen)} of {count} runs", "report", output, *chosen)
        _show(f"info, the first of {count} runs", "info", output, "--node", "first")
        _show(f"clean, {count} runs", "clean", output)
        _show(f"clean --delete, {count} runs", "clean", output, "--delete", rounds=1)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
