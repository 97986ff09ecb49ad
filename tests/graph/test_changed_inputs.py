"""Each input of a node is changed in turn, after planning. No wrong result is stored or reused."""

import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from csj_ray.cli.main import main
from csj_ray.models.weights import Weights
from csj_ray.runtime import runner
from csj_ray.storage import Location
from csj_ray.training.step import Stepper
from tests.running import recipe_file, results, run
from tests.sites import Site

NODES = {
    "cache": {"kind": "cache"},
    "pretrain": {"kind": "pretrain", "parents": ["cache"]},
    "puzzles": {"kind": "puzzles", "parents": ["pretrain"]},
    "retrieval": {"kind": "retrieval", "parents": ["pretrain"]},
    "uncached": {"kind": "retrieval", "set": {"weights": "start.safetensors"}},
    "finetune": {"kind": "finetune", "set": {"weights": "start.safetensors"}},
}
OF_THE_ATTEMPT = ("resumed_from_step", "clips_per_second", "data_wait")
PRETRAINED = "out/nodes/pretrain-*"
FAILS, LOSES, HOLDS = "fails", "says what it lost", "gives the right result"


def delete(file):
    file.unlink()


def empty(file):
    file.write_bytes(b"")


def alter(file):
    """Still a video, and of the same size."""
    file.write_bytes(file.read_bytes()[:-1] + b"!")


def copy_again(file):
    file.write_bytes(file.read_bytes())


def swap_weights(file):
    shutil.copy("other.safetensors", file)


def outcome(entry):
    """What a node computed: its metrics, and its encoder if it has one."""
    file = Location.of(Path("out", entry["folder"], "encoder.safetensors"))
    timeless = {k: v for k, v in entry["metrics"].items() if k not in OF_THE_ATTEMPT}
    return timeless, file.exists() and Weights.read(file).fingerprint()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with the data, the cache and a whole run; its command; and the right outcomes."""
    folder = tmp_path_factory.mktemp("finished")
    words = Site(Location.of(folder)).with_films().words()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for seed, name in enumerate(("start", "other"), 1):
            entry = run("first", "pretrain", *words, f"seed={seed}")["pretrain"]
            shutil.copy(f"first/{entry['folder']}/encoder.safetensors", f"{name}.safetensors")
        words = [recipe_file(folder, NODES), *words, "checkpoint.every_steps=1"]
        right = {name: outcome(entry) for name, entry in run("out", *words).items()}
        shutil.copytree("out", "whole")
    return folder, words, right


@contextmanager
def changing(pattern, change, owner, function):
    """Changes the files when the function is first called, and restores them at the end."""
    files, original = (
        {file: file.read_bytes() for file in Path().glob(pattern)},
        getattr(owner, function),
    )
    waiting = list(files)

    def changed(*arguments):
        while waiting:
            change(waiting.pop())
        return original(*arguments)

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(owner, function, changed)
            yield
        assert files and not waiting
    finally:
        for file, content in files.items():
            file.write_bytes(content)


@pytest.mark.parametrize(
    ("node", "pattern", "change", "expected", "cause"),
    [
        ("uncached", "start.safetensors", swap_weights, FAILS, "has changed"),
        ("uncached", "start.safetensors", delete, FAILS, "no weights"),
        ("retrieval", f"{PRETRAINED}/encoder.*", swap_weights, FAILS, "has changed"),
        ("puzzles", f"{PRETRAINED}/checkpoints/*2.*", delete, FAILS, "final checkpoint"),
        ("puzzles", f"{PRETRAINED}/checkpoints/*2.*", swap_weights, FAILS, "final checkpoint"),
        ("retrieval", "cache/36-*/*", delete, FAILS, "cache"),
        ("retrieval", "data/*/*/*", empty, HOLDS, None),  # it reads the cache
        ("uncached", "data/*/*/*", copy_again, HOLDS, None),
        ("uncached", "data/test/a/*", empty, FAILS, "4 of 8 videos"),
        ("uncached", "data/test/a/12.mp4", empty, LOSES, "changed since it was scanned"),
        ("uncached", "data/test/a/12.mp4", alter, LOSES, "changed since it was scanned"),
        ("uncached", "data/train/a/0.mp4", delete, LOSES, "missing"),
        ("finetune", "data/train/a/0.mp4", alter, LOSES, "changed since it was scanned"),
        ("finetune", "data/train/a/*", delete, FAILS, "of 12 videos"),
        ("finetune", "data/test/a/*", delete, FAILS, "4 of 8 videos"),
    ],
)
def test_one_input(finished, monkeypatch, node, pattern, change, expected, cause):
    folder, words, right = finished
    monkeypatch.chdir(folder)
    shutil.rmtree("out")
    shutil.copytree("whole", "out")
    shutil.rmtree(own := Path("out", results("out")[node]["folder"]))
    is_late = node == "finetune" and "test" in pattern  # while it trains
    with changing(pattern, change, *((Stepper, "__call__") if is_late else (runner, "execute"))):
        entry = run("out", *words, f"only={node}", code=int(expected == FAILS))[node]
    if expected == FAILS:
        assert cause in entry["error"] and not (own / "result.json").exists()
    elif expected == LOSES:
        assert entry["left_out"] == [{"path": pattern.removeprefix("data/"), "reason": cause}]
    else:
        assert outcome(entry) == right[node]

    again = run("out", *words, f"only={node}")[node]
    assert outcome(again) == right[node] and again["reused"] == (expected == HOLDS)


PLUGIN = """
from csj_ray import Kind
from edited_parts import TOP1
def run(job, worker): return {"top1": TOP1}
KIND = Kind(1, "edited:run", shared=(), data=lambda config: None, device=False)
"""


def test_a_plugins_source_is_part_of_its_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("edited.py").write_text(PLUGIN)
    recipe = recipe_file(tmp_path, {"own": {"kind": "edited:KIND"}})

    def top1(value, code=0):
        Path("edited_parts.py").write_text(f"TOP1 = {value}")
        for module in ("edited", "edited_parts"):
            sys.modules.pop(module, None)
        return run("out", recipe, code=code)["own"]

    assert [top1(value)["metrics"]["top1"] for value in (1.0, 90.0)] == [1.0, 90.0]
    assert top1(1.0)["reused"]
    with changing("edited_parts.py", empty, runner, "execute"):
        entry = top1(100.0, code=1)
    assert (
        "code has changed" in entry["error"]
        and not Path("out", entry["folder"], "result.json").exists()
    )


def test_a_lost_video_does_not_end_pretraining_and_a_new_start_is_explained(site, tmp_path, capsys):
    words = [recipe_file(tmp_path, {"pretrain": {"kind": "pretrain"}}), *site.with_films().words()]
    words += ["train.max_steps=3"]
    with pytest.MonkeyPatch.context() as patch:
        execute, video = runner.execute, site.folder / "train/a/0.mp4"
        patch.setattr(runner, "execute", lambda *a: video.delete() or execute(*a))
        first = run(tmp_path / "out", *words)["pretrain"]
    assert (first["metrics"]["steps"], first["metrics"]["left_out"]) == (3, 1)

    run(tmp_path / "out", *words)
    checkpoint = tmp_path / "out" / first["folder"] / "checkpoints/step-00000003.safetensors"
    assert (
        "pretrain: its videos have changed (12 before, 11 now), so it starts from step 0; to go on "
        f"from the old weights, add weights={checkpoint}\n"
    ) in capsys.readouterr().err
    assert main(["run", *map(str, words), f"weights={checkpoint}", "--dry-run"]) == 0


def test_a_result_of_an_earlier_scoring_is_scored_again_from_its_checkpoint(finished, monkeypatch):
    folder, words, right = finished
    monkeypatch.chdir(folder)
    file = Path("whole", results("whole")["finetune"]["folder"], "result.json")
    stored = json.loads(file.read_text())
    del stored["scoring"], stored["metrics"]["groups"]
    shutil.rmtree("out")
    shutil.copytree("whole", "out")
    Path("out", *file.parts[1:]).write_text(json.dumps(stored))
    entry = run("out", *words, "only=finetune")["finetune"]
    assert outcome(entry) == right["finetune"] and entry["metrics"]["resumed_from_step"] == 2

    Path("out", *file.parts[1:]).write_text(json.dumps(stored))
    shutil.rmtree(Path("out", entry["folder"], "checkpoints"))
    assert run("out", *words, "only=finetune")["finetune"]["reused"]
