"""Spans with several labels, some of them with none, through every node that takes labels."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from csj_ray.cli.main import main
from csj_ray.config.schema import Config
from csj_ray.datasets.toy import encode
from csj_ray.evaluation.average_precision import average_precisions, precision_scores
from csj_ray.methods.temporal.adapting import judging
from csj_ray.sampling.few_labels import few_labels
from csj_ray.storage import Location
from tests.published import image_model  # noqa: F401
from tests.running import recipe_file, run
from tests.sites import Site

COLOURS = np.array(["red", "green", "blue"])
MIXES = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1)], bool)


def footage(seed):
    frames = np.random.default_rng(seed).integers(60, size=(6, 3, 4, 3), dtype=np.uint8)
    frames += np.uint8(180) * MIXES[:, None, None]
    return frames.repeat(8, 0).repeat(12, 1).repeat(12, 2)


@pytest.fixture(scope="module")
def mixes(tmp_path_factory):
    """Each recording shows every mix of colours. One span of each split lacks a label."""
    site = Site(Location.of(tmp_path_factory.mktemp("mixes")))
    rows = ["video,start_frame,end_frame,labels,split"]
    for number in range(12):
        site.write(f"{number}.mp4", encode(footage(number)))
        for place, mix in enumerate(MIXES):
            labels = "-1" if number in (0, 10) and not place else "|".join(COLOURS[mix])
            split = "train" if number < 10 else "test"
            rows.append(f"{number}.mp4,{8 * place},{8 * place + 8},{labels},{split}")
    site.write("times.csv", "\n".join(rows))
    return site


def slow_average_precision(scores, truth):
    return 100 * np.mean([truth[scores >= score].mean() for score in scores[truth]])


def test_average_precision_with_ties_and_weights():
    rng = np.random.default_rng(0)
    scores, truth = rng.integers(6, size=(40, 5)) / 5, rng.random((40, 5)) < 0.3
    weights = rng.integers(3, size=(2, 40))
    for found, times in zip(average_precisions(scores, truth, weights), weights, strict=True):
        columns = zip(scores.repeat(times, 0).T, truth.repeat(times, 0).T, strict=True)
        assert found == pytest.approx([slow_average_precision(*each) for each in columns])


def test_map_leaves_out_absent_classes_and_its_interval_counts_groups():
    rng = np.random.default_rng(0)
    truth = (rng.random((30, 4)) < 0.4) & [True, True, True, False]
    scores = truth + rng.normal(size=truth.shape)
    once = precision_scores(scores, truth, np.arange(30))
    each = map(slow_average_precision, scores.T[:3], truth.T[:3], strict=True)
    assert (once["mAP"], once["scored_classes"]) == (pytest.approx(np.mean(list(each))), 3)
    assert once["mAP_low"] < once["mAP"] < once["mAP_high"]
    repeated = precision_scores(*(a.repeat(5, 0) for a in (scores, truth, np.arange(30))))
    assert repeated == pytest.approx(once | {"videos": 150})


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ("probe", {"probe.cached": True, "probe.clips": 1, "probe.max_steps": 60}),
        ("probe", {"probe.crops": 1, "probe.batch": 8, "probe.max_steps": 30}),
        ("finetune", {"finetune.lr": 0.01, "finetune.dropout": 0, "finetune.max_steps": 50}),
    ],
)
def test_a_classifier_learns_every_label(kind, own, mixes, tmp_path, capsys):
    nodes = {"it": {"kind": kind}, "report": {"kind": "report"}}
    table = {"title": "Ours", "columns": [{"title": "Score", "metric": "top1"}]}
    table["rows"] = [{"label": "It", "nodes": ["it"]}]
    words = [word for word in mixes.words() if word.partition("=")[0] not in own]
    words += [f"{key}={json.dumps(value)}" for key, value in own.items()]
    words += ["clip.frames=2"] + [f"{kind}.jitter.probability=0"] * ("probe.cached" not in own)
    found = run(tmp_path, recipe_file(tmp_path, nodes, tables={"ours": table}), *words)
    metrics = found["it"]["metrics"]
    assert metrics["mAP"] > 90 and "top1" not in metrics  # chance is about 55
    assert (metrics["videos"], metrics["labelled_videos"]) == (11, 59)
    assert ("validation_mAP" in metrics) == (kind == "probe")
    page = (tmp_path / found["report"]["folder"] / "report.html").read_text()
    assert "Average precision by class" in page and "no result" not in page

    tested = pq.read_table(tmp_path / found["it"]["folder"] / "predictions.parquet").to_pylist()[-1]
    assert (tested["video"], tested["label"]) == ("11.mp4", "blue|green")
    assert tested["start"] == pytest.approx(40 / 30) and sum(tested["probabilities"]) > 1.05
    capsys.readouterr()
    (last := tmp_path / "last.mp4").write_bytes(encode(footage(11)[40:]))
    assert main(["predict", str(tmp_path), str(last), "--json"]) == 0
    (answer,) = json.loads(capsys.readouterr().out)
    by_name = sorted((each["label"], each["probability"]) for each in answer["classes"])
    # It is encoded anew. A softmax would halve these.
    assert [share for _, share in by_name] == pytest.approx(tested["probabilities"], abs=0.15)


def test_adapt_chooses_by_the_labels_that_there_are(mixes, image_model, tmp_path):  # noqa: F811
    words = [f"data.root={mixes.folder}", f"weights={image_model}", "compute.threads=1"]
    words += ["temporal.width=4", "temporal.clips=2", "clip.frames=2", "adapt.motion_shares=[0.5]"]
    words += ["train.batch=8", "train.micro_batch=8", "train.max_steps=1", "probe.max_steps=30"]
    found = run(tmp_path, "adapt", *words, "compute.precision=fp32")
    assert "with labels" in found["encoder"]["metrics"]["verdict"]
    assert found["probe"]["metrics"]["mAP"] > 90
    assert found["retrieval"]["metrics"]["videos"] == 11


def test_a_candidate_is_judged_by_all_of_a_videos_labels():
    def features(shown, labels):
        return judging.Features(shown[:, None].repeat(2, 1).astype(np.float32), None, labels)

    hits = judging.with_labels(features(MIXES, MIXES), features(MIXES[[3, 3, 2]], MIXES[[3, 4, 3]]))
    assert hits["Linear classifier"][:2].tolist() == [1, 0.5]
    assert hits["Recall@1"].tolist() == [1, 1, 0]


def test_few_labels_are_drawn_for_each_videos_rarest_class(site):
    site.videos(*(f"{n}.mp4" for n in range(8)))
    site.write("train.txt", "\n".join(f"{n}.mp4 a,{'bc'[n > 5]}" for n in range(8)))
    videos = site.open(test_share=0, find_copies=False).videos("train")
    assert few_labels(videos, Config(labels_per_class=1)).label_sets([0, 1]) == [[0, 1], [0, 2]]
    assert len(few_labels(videos, Config(label_share=0.5))) == 4
