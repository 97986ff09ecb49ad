import subprocess
import sys

import pytest

from csj_ray.cli.main import main
from tests.kinds import acting, times_run
from tests.running import PRETRAIN, launch, recipe_file, results, run, wait_for


def test_a_failed_parent_skips_only_its_descendants(tmp_path, capsys):
    nodes = acting(
        broken=[], child=["broken"], grandchild=["child", "other"], other=[], nephew=["other"]
    )
    found = run(tmp_path, recipe_file(tmp_path, nodes), "retries=2", code=1)
    statuses = {name: entry["status"] for name, entry in found.items()}
    assert statuses == {
        "broken": "failed",
        "child": "skipped",
        "grandchild": "skipped",
        "other": "done",
        "nephew": "done",
    }
    assert [times_run(tmp_path, name) for name in nodes] == [3, 0, 0, 1, 1]
    last = capsys.readouterr().err.splitlines()[-1]
    assert "RuntimeError: it broke" in last and found["broken"]["log"] in last
    assert "Traceback" in (tmp_path / found["broken"]["log"]).read_text()


def test_a_passing_fault_is_retried_but_a_users_error_is_not(tmp_path):
    found = run(tmp_path, recipe_file(tmp_path, acting(flaky=[], misused=[])), code=1)
    assert (found["flaky"]["status"], times_run(tmp_path, "flaky")) == ("done", 3)
    assert (found["misused"]["error"], times_run(tmp_path, "misused")) == ("It was misused.", 1)


def test_running_again_does_only_what_is_missing(tmp_path):
    recipe = recipe_file(tmp_path, acting(a=[], b=["a"], c=["b"], d=[]))
    assert list(run(tmp_path, recipe, "only=b")) == ["a", "b"]
    found = run(tmp_path, recipe)
    assert {name for name, entry in found.items() if entry["reused"]} == {"a", "b"}
    assert [times_run(tmp_path, name) for name in "abcd"] == [1] * 4
    assert found["c"]["config"]["seed"] == 2 and "torch" in found["c"]["versions"]


def test_a_finished_run_starts_no_ray(tmp_path):
    words = [*PRETRAIN, "train.max_steps=1", f"output={tmp_path}"]
    run(tmp_path, *words)
    code = (
        "import sys; sys.modules['ray'] = None; from csj_ray.cli.main import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", code, "run", *words, "runtime=local"], check=True)
    assert all(entry["reused"] for entry in results(tmp_path).values())


def test_two_runs_on_one_output_compute_a_node_once(tmp_path):
    recipe = recipe_file(tmp_path, acting(slow=[], after=["slow"]))
    first = launch(tmp_path, recipe)
    wait_for(lambda: times_run(tmp_path, "slow"), first)
    second = launch(tmp_path, recipe, stderr=subprocess.PIPE, text=True)
    assert "another run is computing it" in second.stderr.readline()
    (tmp_path / "release.ran").touch()
    second.communicate(timeout=60)
    assert (first.wait(60), second.returncode) == (0, 0)
    assert (times_run(tmp_path, "slow"), times_run(tmp_path, "after")) == (1, 1)


def test_a_deleted_frame_cache_is_built_again_only_when_needed(tmp_path):
    words = [*PRETRAIN, f"cache_dir={tmp_path / 'cache'}"]
    assert run(tmp_path, *words, "train.max_steps=1")["pretrain"]["frame_cache"]
    for shard in tmp_path.glob("cache/36-*/*"):
        shard.unlink()
    assert run(tmp_path, *words, "train.max_steps=1")["cache"]["reused"]
    assert not run(tmp_path, *words, "train.max_steps=2")["cache"]["reused"]


def test_the_mean_node(tmp_path):
    nodes = acting(a=[], b=[], c=[]) | {"mean": {"kind": "mean", "parents": ["b", "c"]}}
    assert run(tmp_path, recipe_file(tmp_path, nodes))["mean"]["metrics"] == {"value": 1.5}


def searching(folder, **search):
    search = {"metric": "top1", "concurrent": 1, **search}
    nodes = {
        "search": {"kind": "tests.kinds:SCORE", "search": search},
        "final": {"kind": "tests.kinds:SCORE", "parents": ["search"]},
    }
    return recipe_file(folder, nodes, data={"dataset": "toy"})


def test_a_search_prunes_on_validation_and_hands_its_winner_on(tmp_path):
    recipe = searching(
        tmp_path, space={"finetune.lr": {"grid": [0.02, 0.5, 0.01, 0.9]}}, rungs=3, reduction=2
    )
    found = run(tmp_path, recipe)
    assert [found[f"search#{n}"]["status"] for n in range(4)] == [
        "done",
        "skipped",
        "done",
        "skipped",
    ]
    assert [times_run(tmp_path, f"search#{n}") for n in range(4)] == [3, 1, 3, 1]
    assert (
        found["search"]["winner"] == {"finetune.lr": 0.01}
        and found["search"]["metrics"]["on"] == "validation"
    )
    assert (found["final"]["metrics"]["lr"], found["final"]["metrics"]["on"]) == (0.01, "test")
    last = [tmp_path / found[f"search#{n}"]["folder"] / "checkpoints" for n in range(4)]
    for folder in last:
        folder.mkdir()
        (folder / "step-00000001.safetensors").touch()
    assert main(["clean", str(tmp_path), "--delete"]) == 0
    assert [any(folder.iterdir()) for folder in last] == [True, False, True, False]
    assert all(entry["reused"] for entry in run(tmp_path, recipe).values())


@pytest.mark.parametrize("searcher", ["random", "optuna"])
def test_tunes_searchers_draw_the_same_trials_again(searcher, tmp_path):
    recipe = searching(
        tmp_path, space={"finetune.lr": {"loguniform": [1e-3, 1]}}, samples=5, searcher=searcher
    )
    found = run(tmp_path, recipe)
    rates = [found[f"search#{n}"]["trial"]["finetune.lr"] for n in range(5)]
    assert len(set(rates)) == 5 and found["final"]["metrics"]["lr"] == min(
        rates, key=lambda lr: abs(lr - 0.01)
    )
    assert all(entry["reused"] for entry in run(tmp_path, recipe).values())


def test_a_search_for_a_metric_that_is_not_there_fails_early(tmp_path):
    recipe = searching(tmp_path, space={"finetune.lr": {"grid": [0.1, 0.2, 0.3]}}, metric="top_1")
    found = run(tmp_path, recipe, code=1)
    assert (
        "did you mean 'top1'" in found["search"]["error"] and found["final"]["status"] == "skipped"
    )
    assert times_run(tmp_path, "search#1") == 0


def test_a_misspelt_search_space_is_refused_before_the_launch(tmp_path, capsys):
    recipe = searching(tmp_path, space={"finetune.lrr": {"grid": [0.1]}})
    assert main(["run", str(recipe), f"output={tmp_path}", "runtime=debug"]) == 2
    assert "did you mean 'finetune.lr'" in capsys.readouterr().err


def test_real_trials_resume_from_rung_to_rung(tmp_path):
    search = {
        "space": {"finetune.lr": {"grid": [1e-3]}},
        "metric": "top1",
        "rungs": 2,
        "reduction": 2,
    }
    nodes = {
        "search": {"kind": "finetune", "search": search},
        "retrieval": {"kind": "retrieval", "parents": ["search"]},
    }
    found = run(
        tmp_path,
        recipe_file(tmp_path, nodes),
        *PRETRAIN[1:],
        "finetune.max_steps=4",
        "finetune.crops=1",
    )
    assert (
        found["search"]["metrics"]["resumed_from_step"],
        found["search"]["metrics"]["steps"],
    ) == (2, 4)
    assert found["search"]["metrics"]["videos"] < found["retrieval"]["metrics"]["videos"] == 36


def test_other_rungs_never_touch_a_finished_trial(tmp_path):
    recipe = searching(tmp_path, space={"finetune.lr": {"grid": [0.1]}})
    whole = run(tmp_path, recipe)["search"]["folder"]
    assert run(tmp_path, recipe, "nodes.search.search.rungs=2")["search"]["folder"] != whole


def test_a_search_refuses_a_parent_that_knows_the_validation_labels(tmp_path, capsys):
    search = {"space": {"probe.lr": {"grid": [0.1]}}, "metric": "top1"}
    nodes = {
        "tuned": {"kind": "finetune"},
        "probe": {"kind": "probe", "parents": ["tuned"], "search": search},
    }
    assert main(["run", str(recipe_file(tmp_path, nodes)), "--dry-run"]) == 2
    assert "'tuned' trains on the labels" in capsys.readouterr().err


def test_a_deleted_encoder_comes_back_from_its_checkpoint(tmp_path):
    recipe = recipe_file(
        tmp_path,
        {
            "pretrain": {"kind": "pretrain"},
            "retrieval": {"kind": "retrieval", "parents": ["pretrain"]},
        },
    )
    words = [recipe, *PRETRAIN[1:], "train.max_steps=2"]
    (
        tmp_path
        / run(tmp_path, *words, "only=pretrain")["pretrain"]["folder"]
        / "encoder.safetensors"
    ).unlink()
    assert run(tmp_path, *words)["pretrain"]["metrics"]["resumed_from_step"] == 2
