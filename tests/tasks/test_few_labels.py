import csv
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest

from csj_ray.config.recipe import load_recipe
from csj_ray.config.schema import Config
from csj_ray.datasets import VideoTable
from csj_ray.errors import UserError
from csj_ray.graph.building import build_graph
from csj_ray.nodes.splits import classified_videos
from csj_ray.reporting.report import write_report
from csj_ray.sampling.few_labels import few_labels
from csj_ray.storage import Location
from tests.reporting.runs import make_record
from tests.running import TINY, recipe_file, run


def table_of(labels, groups):
    rows = {"path": [str(row) for row in range(len(labels))], "label": labels, "group": groups}
    return VideoTable(Location("/videos"), pa.table(rows), pa.table({}))


def drawn(videos, **settings):
    return np.array(few_labels(videos, Config(**settings)).names.to_pylist(), int)


@pytest.mark.parametrize("seed", range(5))
def test_draws_are_nested_and_spread_over_groups(seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.geometric(0.4, 120) - 1, rng.geometric(0.3, 120)
    videos, smaller = table_of(labels, groups), set()
    for count in (1, 2, 5, 20, 200):
        rows = drawn(videos, labels_per_class=count, seed=seed)
        assert smaller <= set(rows)
        smaller = set(rows)
        for label in set(labels):
            ours, all_ = groups[rows][labels[rows] == label], groups[labels == label]
            assert len(ours) == min(count, len(all_))
            assert len(set(ours)) == min(count, len(set(all_)))


def test_the_seed_decides_and_a_large_group_is_no_likelier():
    videos = table_of([0] * 20, [0] * 19 + [1])
    firsts = [drawn(videos, labels_per_class=1, seed=seed)[0] for seed in range(200)]
    assert 70 < firsts.count(19) < 130 and len(set(firsts)) > 15
    assert firsts[:9] == [drawn(videos, labels_per_class=1, seed=seed)[0] for seed in range(9)]


def test_a_share_is_of_each_class_and_leaves_none_empty():
    labels = np.repeat([0, 1, 2], [100, 26, 2])
    rows = drawn(table_of(labels, np.arange(128)), label_share=0.1)
    assert np.bincount(labels[rows]).tolist() == [10, 3, 1]


def test_validation_videos_are_never_drawn(toy):
    few, scored = classified_videos(toy, Config(evaluate_on="validation", labels_per_class=9))
    _, usual = classified_videos(toy, Config(evaluate_on="validation"))
    assert scored.fingerprint == usual.fingerprint and len(few) == 54
    assert not set(few.digest_starts) & set(scored.digest_starts)


@pytest.mark.parametrize("kind", ["probe", "finetune"])
def test_a_classifier_reads_no_other_training_video(kind, toy, tmp_path, monkeypatch):
    read, videos = set(), VideoTable.videos

    def watched(table, rows):
        read.update(table.take(rows).names.to_pylist())
        return videos(table, rows)

    monkeypatch.setattr(VideoTable, "videos", watched)
    recipe = recipe_file(tmp_path, {kind: {"kind": kind}})
    words = [*TINY, f"{kind}.max_steps=2", f"{kind}.crops=1", "labels_per_class=2"]
    metrics = run(tmp_path / "out", recipe, *words)[kind]["metrics"]
    few, scored = classified_videos(toy, Config(labels_per_class=2))
    assert read == {*few.names.to_pylist(), *scored.names.to_pylist()}
    assert metrics["labelled_videos"] == 12 and metrics["videos"] == 36
    assert "validation_top1" not in metrics


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["probe", "labels_per_class=1", "label_share=0.1"], "set one of them to null"),
        (["retrieval", "label_share=null,0.1"], "No node of 'retrieval' would use label_share"),
        (["pretrain", "labels_per_class=1"], "would use labels_per_class"),
        (["probe", "label_share=10"], "label_share is 10"),
        (["probe", "label_share=0.1", "probe.lr_factors=[1,2]"], "give one factor"),
    ],
)
def test_refusals(words, complaint):
    with pytest.raises(UserError, match=complaint):
        build_graph(load_recipe(words[0], words[1:]))


def test_a_search_may_not_choose_by_other_labels(tmp_path):
    search = {"metric": "top1", "space": {"finetune.lr": {"choice": [0.1, 0.01]}}}
    recipe = recipe_file(tmp_path, {"tuned": {"kind": "finetune", "search": search}})
    with pytest.raises(UserError, match="cannot have few labels"):
        build_graph(load_recipe(str(recipe), ["labels_per_class=1"]))


def test_the_report_plots_each_classifier_against_its_labels(tmp_path):
    def metrics(node):
        count = node.config.labels_per_class or 50
        if node.kind_name == "retrieval":
            return {"recall@1": 1.0}
        return {"top1": count + 2.0 * node.config.seed, "labelled_videos": 6 * count}

    recipe = {"nodes": {kind: {"kind": kind} for kind in ("probe", "finetune", "retrieval")}}
    words = ["labels_per_class=5,1,null", "seed=0,1", "probe.lr=0.1,0.2"]
    write_report(make_record(tmp_path, recipe, words, metrics), Location.of(tmp_path / "report"))
    lines = list(csv.DictReader((tmp_path / "report/labels.csv").read_text().splitlines()))
    first = [float(line["mean"]) for line in lines if line["row"].startswith("finetune")]
    assert first == [30, 6] * 2 + [6, 2] * 2 + [300, 51] * 2
    plot = ElementTree.parse(tmp_path / "report/labels.svg")
    curves = [line.get("points").split() for line in plot.iterfind(".//{*}polyline")]
    assert [len(points) for points in curves] == [3] * 4
    assert "● probe [probe.lr=0.2]" in plot.getroot().itertext()

    write_report(make_record(tmp_path, recipe, words[1:], metrics), Location.of(tmp_path / "all"))
    assert not list(tmp_path.glob("all/labels.*"))
