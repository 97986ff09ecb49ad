"""SSFA's nodes and recipes, run as a user would."""

import json
import subprocess
import sys
from dataclasses import replace
from statistics import fmean, stdev
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from csj_ray.cli.main import main
from csj_ray.methods.ssfa.config import MiningConfig, SsfaConfig
from csj_ray.methods.ssfa.images.sequences import ImageSequence, ImageSequences
from csj_ray.methods.ssfa.images.stills import Stills, few_stills
from csj_ray.methods.ssfa.stream import SsfaStream
from csj_ray.sampling.batches import collate
from csj_ray.storage import Location
from csj_ray.training.step import Stepper
from tests.running import assert_same_bits, recipe_file, run, trained_weights

TINY = [
    *("ssfa.max_steps=4", "ssfa.batch=2", "ssfa.micro_batch=2", "compute.threads=1", "retries=0"),
    *("ssfa.mining.window=1", "ssfa.completion.queries=20", "ssfa.completion.candidates=40"),
]
SHORT_SEARCH = [
    "nodes.search_lr.search.space={ssfa.lr:{grid:[0.03]}}",
    "nodes.search_weight.search.space={ssfa.loss.weight:{grid:[0.1,3.0]}}",
    "nodes.search_steadiness.search.space={ssfa.loss.steadiness:{grid:[0.7]}}",
    "nodes.search_margin.search.space={ssfa.loss.triplet_margin:{grid:[0.1]}}",
]
ONE = {"sequences": {"kind": "sequences"}, "ssfa": {"kind": "ssfa", "parents": ["sequences"]}}


def joined(micro_batches):
    stacked = collate(list(micro_batches))
    return {name: np.concatenate(each) for name, each in stacked.items()}


def test_samples_never_cross_videos_and_ignore_the_number_of_workers(tmp_path):
    lengths, file = [13, 400, 20], Location.of(tmp_path / "pixels")
    frames = [(video, *divmod(f, 256)) for video, n in enumerate(lengths) for f in range(n)]
    file.write_bytes(np.array(frames, np.uint8).tobytes())
    firsts = np.cumsum([0, *lengths])
    sequences = [
        ImageSequence(file, firsts[video], n, (1, 1, 3)) for video, n in enumerate(lengths)
    ]
    config = SsfaConfig(max_steps=30, batch=4, micro_batch=2, mining=MiningConfig(window=3))
    stream = SsfaStream(7, config, sequences, Stills(*[np.arange(5)] * 3))
    whole = joined(stream.samples(range(30), range(4), map))
    video, high, low = whole["frames"][:, :, 0, 0].astype(int).transpose(2, 0, 1)
    assert (video == video[:, :1]).all() and np.bincount(video[:, 0]).tolist() == [40] * 3
    gaps = np.diff(np.take_along_axis((256 * high + low)[:, None], whole["pairs"], 2))[..., 0]
    assert 0 < gaps[:, :4].min() <= gaps[:, :4].max() <= 3 < gaps[:, 4:].min()
    assert np.bincount(whole["labels"].ravel()).tolist() == [48] * 5

    part = joined(stream.samples(range(11, 30), range(2, 4), map))
    rows = [4 * step + slot for step in range(11, 30) for slot in (2, 3)]
    assert all(np.array_equal(part[name], whole[name][rows]) for name in whole)
    other = joined(replace(stream, seed=8).samples(range(30), range(4), map))
    assert not np.array_equal(other["frames"], whole["frames"])


def test_cpu_workers_need_no_torch():
    modules = ", ".join(
        f"csj_ray.methods.ssfa.{m}" for m in ("stream", "images.layouts", "images.node")
    )
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_resumed_run_ends_with_the_same_bits(roots, tmp_path, monkeypatch):
    words = [
        recipe_file(tmp_path, ONE),
        *TINY,
        f"data.root={roots['norb']}",
        "ssfa.monitor_every=2",
    ]
    words += ["checkpoint.every_steps=1", "ssfa.micro_batch=1"]
    unbroken, take_step = run(tmp_path / "unbroken", *words)["ssfa"], Stepper.__call__
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "__call__", lambda s, k, *r: take_step(s, k, *r) if k < 2 else 1 / 0)
        run(tmp_path / "broken", *words, code=1)
    resumed = run(tmp_path / "broken", *words)["ssfa"]
    assert resumed["metrics"]["resumed_from_step"] == 2
    weights = trained_weights(tmp_path / "broken", "ssfa")
    assert "optimizer.0.momentum_buffer" in weights
    assert_same_bits(weights, trained_weights(tmp_path / "unbroken", "ssfa"))
    histories = (tmp_path / o / resumed["folder"] / "history.json" for o in ("broken", "unbroken"))
    ours, theirs = (
        [r.get("monitor/knn") for r in json.loads(h.read_text())["rows"]] for h in histories
    )
    assert ours == theirs and resumed["metrics"]["completion"] == unbroken["metrics"]["completion"]


def test_the_greedy_search_feeds_every_method_and_both_figures(roots, tmp_path):
    results = run(
        tmp_path,
        *("ssfa_hmdb_pascal", *TINY, *SHORT_SEARCH, "seed=0,1", "data.dataset=toy"),
        "nodes.search_unsupervised.search.space={ssfa.lr:{grid:[0.02]}}",
        f"datasets.stills.root={roots['voc_actions']}",
        f"datasets.cifar100.root={roots['cifar100']}",
        "nodes.supervised.set.ssfa.max_steps=2",
    )
    trials = {name: entry for name, entry in results.items() if "trial" in entry}
    assert len(trials) == 6 and {e["config"]["evaluate_on"] for e in trials.values()} == {
        "validation"
    }
    weight = results["search_weight"]["winner"]["ssfa.loss.weight"]
    expected = {
        "unreg": (0.03, True, 0, 0, "l2", 1, 1),
        "sfa1": (0.03, True, weight, 0, "l1", 1, 1),
        "sfa2": (0.03, True, weight, 0, "l2", 1, 1),
        "ssfa": (0.03, True, weight, 0.7, "l2", 1, 0.1),
        "unsupervised": (0.02, False, weight, 0.7, "l2", 1, 0.1),
        "sup_ft": (0.03, True, 0, 0, "l2", 1, 1),
    }
    for name, settings in expected.items():
        config = results[f"{name}[seed=1]"]["config"]
        assert (config["ssfa"]["lr"], *config["ssfa"]["loss"].values()) == settings
        assert (config["seed"], config["evaluate_on"]) == (1, "test")
        assert config["ssfa"]["labels_per_class"] == (100 if name == "unsupervised" else 5)
    frozen = (trained_weights(tmp_path, f"{n}[seed=1]") for n in ("supervised", "sup_ft"))
    assert torch.equal(*(weights["network.conv1.weight"] for weights in frozen))
    hours = [
        results[f"{n}[seed=0]"]["metrics"]["hours"] for n in ("video_64th", "video_8th", "ssfa")
    ]
    assert hours == pytest.approx([videos * 1.6 / 3600 for videos in (2, 12, 96)])

    tables = tmp_path / results["report"]["folder"] / "tables"
    scores = [results[f"ssfa[seed={seed}]"]["metrics"]["completion"] for seed in (0, 1)]
    assert (
        f"{fmean(scores):.3f} ± {stdev(scores) / 2**0.5:.3f}" in (tables / "methods.md").read_text()
    )
    last = fmean(results[f"unsupervised[seed={seed}]"]["metrics"]["knn"] for seed in (0, 1))
    assert f"| SSFA | 4 | {last:.1f} ± " in (tables / "figure3.md").read_text()
    for figure, points in (("figure2", 3), ("figure3", 2)):
        assert len(ElementTree.parse(tables / f"{figure}.svg").findall(".//{*}circle")) == points
    assert (tmp_path / results["ssfa[seed=0]"]["folder"] / "figures/completions.png").exists()


def test_kitti_to_sun_tunes_pretrained_layers_at_a_tenth_of_the_rate(roots, tmp_path):
    words = [
        *("ssfa_kitti_sun", *TINY, *SHORT_SEARCH, "ssfa.max_steps=1", "only=sup_ft"),
        f"data.root={roots['kitti']}",
        f"datasets.stills.root={roots['sun397']}",
        f"datasets.cifar100.root={roots['cifar100']}",
        "nodes.supervised.set.ssfa.max_steps=2",
    ]
    moved = []
    for more in ([], ["nodes.sup_ft.set.ssfa.pretrained_rate=1"]):
        metrics = run(tmp_path, *words, *more)["sup_ft"]["metrics"]
        before, after = (trained_weights(tmp_path, node) for node in ("supervised", "sup_ft"))
        moved.append((after["network.conv1.weight"] - before["network.conv1.weight"]).norm())
    assert moved[0] / moved[1] == pytest.approx(0.1, rel=0.01)
    assert (metrics["scored_images"], metrics["queries"], metrics["candidates"]) == (3, 10, 12)


def test_norb_runs_with_every_test_pose_as_a_candidate(roots, tmp_path):
    words = [*TINY[:-1], *SHORT_SEARCH, f"data.root={roots['norb']}"]
    results = run(tmp_path, "ssfa_norb", *words)
    assert (
        results["ssfa"]["metrics"]["candidates"]
        == results["pixels"]["metrics"]["scored_images"]
        == 36
    )
    training = ImageSequences.open(Location.of(tmp_path / results["sequences"]["folder"])).splits(
        None
    )[0]
    drawn = [few_stills(training, 3, seed) for seed in (0, 1)]
    assert drawn[0].labels.tolist() == drawn[0].pixels[:, 0, 0, 0].tolist() == [0, 0, 0, 1, 1, 1]
    assert not np.array_equal(drawn[0].pixels, drawn[1].pixels)


def test_steadiness_improves_completion_on_the_toy_set(tmp_path):
    results = run(
        tmp_path, "ssfa_demo", "compute.threads=1", "images.size=16", "ssfa.max_steps=100"
    )
    scores = {name: results[name]["metrics"]["completion"] for name in ("unreg", "sfa2", "ssfa")}
    assert scores["ssfa"] < 0.9 * min(scores["unreg"], scores["sfa2"])


def test_videos_without_labels_train_and_mistakes_are_named(roots, tmp_path, capsys):
    words = [recipe_file(tmp_path, ONE), *TINY, f"data.root={roots['kitti']}"]
    unsupervised = "ssfa.loss.supervised=false"
    metrics = run(tmp_path / "out", *words, unsupervised)["ssfa"]["metrics"]
    assert "completion" in metrics and "top1" not in metrics
    for more, message in (
        ([], "no labelled images"),
        ([unsupervised, "ssfa.mining.window=20"], "has the 47 frames"),
        ([unsupervised, "ssfa.network=cn"], "did you mean 'cnn'"),
    ):
        assert main(["run", *map(str, words), *more, "--dry-run"]) == 2
        assert message in capsys.readouterr().err
    assert main(["run", str(recipe_file(tmp_path, {"ssfa": {"kind": "ssfa"}})), "--dry-run"])
    assert "needs a `sequences` or `stills` node" in capsys.readouterr().err
