"""Runs `csj` as a user would, and reads what it leaves."""

import subprocess
import sys
import time
from pathlib import Path

import safetensors.torch
import torch
import yaml

from csj_ray.cli.main import main
from csj_ray.storage import Location

TINY = ["scale=toy", "model.depth=10", "model.width=4", "compute.threads=1", "monitor.videos=0"]
PRETRAIN = ["pretrain", *TINY, "train.batch=4", "train.micro_batch=2"]


def run(output, *words, code=0, runtime="debug"):
    """The results of `csj run`."""
    assert main(["run", *map(str, words), f"output={output}", f"runtime={runtime}"]) == code
    return results(output)


def launch(output, *words, runtime="debug", **options):
    command = ["run", *map(str, words), f"output={output}", f"runtime={runtime}"]
    return subprocess.Popen([sys.executable, "-m", "csj_ray", *command], **options)


def results(output):
    return (Location.of(output) / "results.json").read_json()


def recipe_file(folder, nodes, **settings):
    file = Path(folder, "recipe.yaml")
    file.write_text(yaml.safe_dump({**settings, "nodes": nodes}, sort_keys=False))
    return file


def trained_weights(output, node="pretrain"):
    """All of the last checkpoint: heads, BatchNorm statistics and Adam's moments too."""
    folder = Location.of(output) / results(output)[node]["folder"] / "checkpoints"
    last = [file for file in folder.children() if file.name.startswith("step-")][-1]
    return safetensors.torch.load(last.read_bytes())


def assert_same_bits(ours, theirs):
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if not torch.equal(ours[name], theirs[name])] == []


def checkpoint_steps(output):
    return sorted(int(file.stem[5:]) for file in Path(output).glob("nodes/*/checkpoints/step-*"))


def wait_for(condition, process=None, seconds=480):
    deadline, spent = time.monotonic() + seconds, time.thread_time()
    while not (value := condition()):
        assert time.monotonic() < deadline and (process is None or process.poll() is None)
        time.sleep(0.02 + 3 * (time.thread_time() - spent))  # or a costly look takes a whole core
        spent = time.thread_time()
    return value
