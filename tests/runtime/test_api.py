"""`csj_ray.run`, without Ray. `on_ray/test_api_on_ray.py` has it with."""

import os
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import hydra
import numpy as np
import pytest
import torch
from hydra.core.global_hydra import GlobalHydra

import csj_ray
from csj_ray import RunFailed, Sweep, UserError
from csj_ray.config.overrides import as_words, parse_overrides
from tests.kinds import acting, times_run
from tests.manual import DOCS
from tests.running import recipe_file


def test_a_second_call_reuses_the_first_and_leaves_the_process_as_it_was(tmp_path):
    recipe, output = recipe_file(tmp_path, {"a": {"kind": "tests.kinds:ACT"}}), tmp_path / "o, 1"
    before = torch.get_num_threads(), dict(os.environ)
    settings = {"output": output, "runtime": "debug", "compute": {"threads": before[0] + 1}}
    first = csj_ray.run(recipe, seed=3, **settings)
    with hydra.initialize(version_base=None):
        theirs = GlobalHydra.instance()
        second = csj_ray.run(recipe, "train.lr=0.5", seed=Sweep(3, 4), **settings)
        assert GlobalHydra.instance() is theirs and theirs.is_initialized()
    assert (first["a"].metrics, first["a"].reused, first.output) == (
        {"value": 3},
        False,
        str(output),
    )
    assert {name: (node.metrics["value"], node.reused) for name, node in second.items()} == {
        "a[seed=3]": (3, True),
        "a[seed=4]": (4, False),
    }
    assert second["a[seed=4]"].settings["train"]["lr"] == 0.5
    assert (csj_ray.read_results(output, run=1), csj_ray.read_results(output)) == (first, second)
    assert (torch.get_num_threads(), dict(os.environ)) == before
    with pytest.raises(KeyError, match=r"did you mean 'a\[seed=4\]'"):
        second["a[sed=4]"]


def test_a_failure_is_raised_with_all_the_results(tmp_path):
    recipe = recipe_file(tmp_path, acting(fine=[], misused=[], child=["misused"]))
    with pytest.raises(RunFailed, match="misused failed: It was misused") as raised:
        csj_ray.run(recipe, output=tmp_path, runtime="debug")
    statuses = {name: node.status for name, node in raised.value.results.items()}
    assert statuses == {"fine": "done", "misused": "failed", "child": "skipped"}
    with pytest.raises(UserError, match=r"did you mean 'train\.lr'"):
        csj_ray.run(recipe, output=tmp_path, train={"lrr": 1})
    assert times_run(tmp_path, "misused") == 1


def test_any_value_arrives_as_it_was_given():
    random, pieces = np.random.default_rng(0), [*"a1 ,'\"\\[]{}=:é\n-.", "null", "true", "e3"]
    texts = ["".join(random.choice(pieces, random.integers(1, 5))) for _ in range(300)]
    for value in [*texts, None, True, 1e-7, -3, 1e22, [1, "1", [None]], [{"a": 1.5}]]:
        assert parse_overrides(as_words({"custom": {"x": value}})) == {"custom.x": [value]}
    for text in texts:
        assert parse_overrides(as_words({"data.root": text})) == {"data.root": [text]}
    given = {"seed": range(2), "a": np.float32(0.5), "weights": Sweep(Path("a,1"), "it's", None)}
    wanted = {"seed": [0, 1], "a": [0.5], "weights": ["a,1", "it's", None]}
    assert parse_overrides(as_words(given)) == wanted


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"weights": ["a", "b"]}, r"write Sweep\(a, b\)"),
        ({"data": {"root": Sweep("a", "b")}}, "data.root cannot be swept"),
        ({"seed": range(0)}, "no values"),
        ({"custom": {"f": len}}, "custom.f holds"),
    ],
)
def test_what_no_setting_can_hold_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        csj_ray.run("demo", **overrides)


def test_the_docs_import_only_from_the_package_itself():
    text = "".join(page.read_text() for page in [*DOCS.rglob("*.md"), DOCS.parent / "README.md"])
    assert re.findall(r"(?:from|import) `?csj_ray\.\S+|`csj_ray\.\w+\.\S+", text) == []
    imported = ",".join(re.findall(r"from csj_ray import ([\w, ]+)", text))
    used = {*re.findall(r"\w+", imported), *re.findall(r"csj_ray\.(\w+)\(", text)}
    assert "run" in used and used <= set(dir(csj_ray))


@pytest.mark.parametrize(
    "name",
    [
        "config.data:DataConfig",
        "datasets:open_dataset",
        "storage:user_cache",
        "evaluation.inputs:centre_clips",
        "evaluation.inputs:open_video",
        "sampling.clips:random_clip",
        "nodes.kind:Kind",
    ],
)
def test_the_longer_imports_of_the_released_docs_give_the_same(name):
    assert resolve_name(f"csj_ray.{name}") is getattr(csj_ray, name.partition(":")[2])


def test_the_package_is_light_to_import():
    code = "import sys, csj_ray; assert not {'torch', 'ray', 'numpy', 'hydra'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
