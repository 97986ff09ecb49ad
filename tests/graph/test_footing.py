"""What the commands say of the data and of a score, and what they refuse before the launch."""

import html
import json
import re

import pytest

from csj_ray.cli.main import main
from csj_ray.config.recipe import load_recipe
from csj_ray.datasets.account import in_words
from csj_ray.features import declared
from csj_ray.graph.building import build_graph
from tests.running import recipe_file, results, run


@pytest.fixture
def plan(site, tmp_path, capsys):
    """A dry run's rows by name, or its error."""

    def plan(recipe, *words, code=0):
        places = [f"data.root={site.folder}", f"cache_dir={site.cache}", f"output={tmp_path}/out"]
        assert main(["run", str(recipe), *places, *words, "--dry-run", "--json"]) == code
        printed = capsys.readouterr()
        return printed.err if code else {row["name"]: row for row in json.loads(printed.out)}

    return plan


def test_every_command_shows_one_account_and_a_score_its_footing(site, tmp_path, capsys):
    rows = [f"{n}.mp4,{'ab'[n % 2]},{'test' if n < 8 else 'train'},p{n // 2}" for n in range(12)]
    for scene in range(13):
        site.film(f"{scene}.mp4", scene)
    site.write("labels.csv", "\n".join(["path,label,phase,person", *rows, "0.mp4,a,train,p0"]))
    nodes = {"pretrain": {"kind": "pretrain"}, "retrieval": {"kind": "retrieval"}}
    words = [recipe_file(tmp_path, nodes | {"report": {"kind": "report"}}), *site.words()]
    output, shown = tmp_path / "out", []
    for command in (
        ["scan", site.folder, "--cache", site.cache],
        ["run", *words, f"output={output}", "--dry-run"],
        ["run", *words, f"output={output}", "runtime=debug"],
    ):
        assert main(list(map(str, command))) == 0
        shown.append("".join(capsys.readouterr()))
    entry, report = results(output)["retrieval"], output / results(output)["report"]["folder"]
    lines = in_words(entry["data"])
    assert lines == [
        f"{site.folder}: list, 2 classes",
        "lists: labels.csv",
        "columns of labels.csv: 'phase' gives the split; 'person' gives the group",
        "train: 4 usable of 5 listed",
        "test: 8 usable of 8 listed",
        "in no list, so for pretraining only: 1",
        "scored: test, as your lists or folders give it",
        "passed over, duplicate in both train and test: 1",
    ]
    for text in (*shown, html.unescape((report / "report.html").read_text())):
        assert [line for line in lines if line not in text] == []

    # All are right within five, so four groups are four trials: Wilson's bound is 4 / (4 + 1.96²).
    footing = "8 videos in 4 groups, 1 overlapping left out of training"
    assert f"recall@5 100 [51.0, 100.0], {footing}" in shown[-1]
    assert f"100.0 (95%: 51.0 to 100.0, {footing})" in (report / "nodes.md").read_text()


def test_the_terminal_says_when_the_split_is_ours(site, tmp_path, capsys):
    run(tmp_path / "out", "retrieval", *site.with_films(train=10, test=0).words("train"))
    ran = capsys.readouterr().out
    assert main(["status", str(tmp_path / "out")]) == 0
    assert all(" videos, held out by us\n" in text for text in (ran, capsys.readouterr().out))


def test_a_test_split_is_held_out_only_if_a_node_scores(site, plan):
    site.videos(*(f"{year}/{n}.mp4" for year in (2023, 2024) for n in range(10)))
    row = plan("pretrain", "train.epochs=1", "train.batch=8")["pretrain"]
    assert (row["data"]["splits"], row["steps"]) == ({"train": 20}, 3)
    assert plan("small")["pretrain"]["data"]["splits"] == {"train": 16, "test": 4}


@pytest.mark.parametrize("recipe", ["table2", "pretrain_k400"])
def test_a_papers_recipe_needs_the_official_lists(site, plan, recipe):
    site.videos(*(f"{c}/v_{c}_g0{n}_c01.avi" for c in "AB" for n in range(1, 6)))
    assert re.search(r"node 'cache'.*lists.*data\.official=false", plan(recipe, code=2))


def test_a_default_schedule_has_a_floor_and_a_chosen_one_has_none(site, plan):
    site.videos(*(f"{s}/{c}/{n}.mp4" for s in ("train", "test") for c in "ab" for n in range(10)))
    steps = {name: plan(name)[name]["steps"] for name in ("pretrain", "finetune", "probe")}
    assert steps == {"pretrain": 1000, "finetune": 300, "probe": 300}
    # The probe trains on 16 of the 20, so 100 epochs fall short of the floor only for those.
    words = ["probe.batch=6", "probe.micro_batch=6"]
    usual, chosen = (plan("probe", *words, *more)["probe"] for more in ([], ["probe.epochs=100"]))
    assert (usual["steps"], chosen["steps"]) == (300, 267) and usual["key"] != chosen["key"]


def test_the_papers_schedules_have_no_floor():
    nodes = build_graph(load_recipe("table3"))
    steps = {(n.kind_name, s.steps(512)) for n in nodes if (s := n.kind.schedule(n.config))}
    assert steps == {("pretrain", 200), ("finetune", 300), ("probe", 100)}


SEARCH = {"space": {"probe.lr": {"grid": [0.1]}}, "metric": "top1"}
SEQUENCES = {"sequences": {"kind": "sequences"}}
NO_VIDEO = {"ssfa.loss.weight": 0}


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ({"last": {"kind": "probe"}}, "none can be held out"),
        ({"last": {"kind": "probe", "search": SEARCH}}, "none can be held out"),
        ({"last": {"kind": "retrieval", "set": {"data.score_on": "val"}}}, "no such split"),
        (SEQUENCES | {"last": {"kind": "ssfa", "parents": ["sequences"]}}, "17 frames"),
        (
            SEQUENCES
            | {"stills": {"kind": "stills", "set": {"images.size": 16}}}
            | {"last": {"kind": "pixels", "parents": ["sequences", "stills"]}},
            "the same images.size",
        ),
        (
            {"sequences": {"kind": "sequences", "set": {"data.dataset": "folder"}}}
            | {"last": {"kind": "pixels", "parents": ["sequences"]}},
            "no labelled images",
        ),
        (
            SEQUENCES
            | {"ssfa": {"kind": "ssfa", "parents": ["sequences"], "set": NO_VIDEO}}
            | {
                "last": {
                    "kind": "transfer",
                    "parents": ["ssfa"],
                    "set": {"evaluate_on": "validation"},
                }
            },
            "labels of the images",
        ),
    ],
)
def test_a_dry_run_fails_where_the_run_would_and_names_the_node(site, plan, tmp_path, nodes, cause):
    if not {node["kind"] for node in nodes.values()} <= declared("KINDS").keys():
        pytest.skip("its feature is deleted")
    site.videos("train/a/1.mp4", "train/b/2.mp4", "test/a/3.mp4")
    assert re.search(f"node 'last'.*{cause}", plan(recipe_file(tmp_path, nodes), code=2))


def test_a_run_does_not_replace_another_programs_results(site, tmp_path, capsys):
    films = site.with_films()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_text('{"mine": 1}')
    assert run(tmp_path / "out", "retrieval", *films.words(), code=2) == {"mine": 1}
    assert "--force" in capsys.readouterr().err
    words = ["retrieval", *films.words(), f"output={tmp_path / 'out'}", "runtime=debug"]
    assert main(["run", *words, "--force"]) == 0 and list(results(tmp_path / "out")) == [
        "retrieval"
    ]
