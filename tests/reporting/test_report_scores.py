import math

import pytest

from csj_ray.reporting.caveats import incomparable
from csj_ray.reporting.scores import Scores
from tests.reporting.runs import make_record, recipe_with

ROW = {"label": "Ours", "nodes": ["a"], "paper": [70.4]}


def cells(record):
    table = Scores(record).recipe_table(record.run["tables"]["main"])
    return {label: cell for label, (cell,) in table.rows}


def by_settings(node):
    return {"top1": 10.0 * node.config.seed + node.config.data.split + node.config.model.depth}


def test_seeds_are_averaged_and_other_keys_make_rows(tmp_path):
    recipe = recipe_with({"label": "Theirs", "paper": [60.0]}, ROW)
    found = cells(make_record(tmp_path, recipe, ["seed=0,1,2", "model.depth=18,34"], by_settings))
    assert {label: (cell.text, cell.remarks, cell.paper) for label, cell in found.items()} == {
        "Theirs": ("", [], 60.0),
        "Ours [model.depth=18]": ("29.0 ± 10.0", ["n=3"], 70.4),
        "Ours [model.depth=34]": ("45.0 ± 10.0", ["n=3"], 70.4),
    }


def test_the_spread_is_over_seeds_and_not_over_splits(tmp_path):
    record = make_record(tmp_path, recipe_with(ROW), ["seed=0,1", "data.split=1,2,3"], by_settings)
    cell = cells(record)["Ours"]
    assert (cell.values, len(cell.nodes)) == ([20, 30], 6)
    assert cell.deviation == pytest.approx(math.sqrt(50))
    assert any("data.split" in note for note in Scores(record).means_table().notes)


def test_a_seed_that_lacks_a_split_is_left_out_and_counted(tmp_path):
    def metrics(node):
        return None if (node.config.seed, node.config.data.split) == (1, 2) else by_settings(node)

    record = make_record(tmp_path, recipe_with(ROW), ["seed=0,1", "data.split=1,2"], metrics)
    cell = cells(record)["Ours"]
    assert (cell.text, cell.remarks) == ("19.5", ["n=1 of 2"])


def test_a_merged_node_is_found_by_each_name_and_counts_once(tmp_path):
    fixed = {"kind": "finetune", "set": {"seed": 5}}
    recipe = recipe_with(ROW, {"label": "Twin", "nodes": ["b"]}, a=fixed, b=dict(fixed))
    record = make_record(tmp_path, recipe, ["seed=0,1,2"], by_settings)
    assert len(record.results) == 1
    assert [cell.values for cell in cells(record).values()] == [[69], [69]]


def test_a_mean_carries_its_parents_caveats(tmp_path):
    recipe = recipe_with(
        ROW,
        one={"kind": "finetune", "set": {"evaluate_on": "validation"}},
        two={"kind": "finetune"},
        a={"kind": "mean", "parents": ["one", "two"]},
    )
    left_out = {"one": 0, "two": 7, "a": 3.5}
    record = make_record(
        tmp_path, recipe, [], lambda n: {"top1": 5.0, "left_out": left_out[n.name]}
    )
    assert cells(record)["Ours"].remarks == ["validation", "7 left out"]


@pytest.mark.parametrize(
    ("words", "settings", "reason"),
    [
        (["scale=toy"], {}, "scale=toy"),
        (["finetune.lr=0.1"], {}, "finetune.lr=0.1"),
        (["weights=random"], {}, "weights=random"),
        ([], {"defaults": ["scale/small", "_self_"]}, "schedules cut by max_steps"),
        ([], {"data": {"dataset": "toy"}}, "the toy set"),
    ],
)
def test_a_changed_experiment_is_not_comparable(tmp_path, words, settings, reason):
    record = make_record(tmp_path, recipe_with(ROW) | settings, words)
    assert (
        incomparable(record)
        == f"Not comparable with the published figures: this run used {reason}."
    )


def test_paths_seeds_and_workers_leave_a_run_comparable(tmp_path):
    words = (
        "output=o data.root=d +datasets.hmdb51.root=h seed=0,1 train.workers=8 compute.threads=2"
    )
    recipe = recipe_with(ROW, a={"kind": "finetune"}, b={"kind": "probe"})
    assert incomparable(make_record(tmp_path, recipe, words.split())) is None
