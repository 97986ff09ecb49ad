import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import distributed, multiprocessing

from csj_ray.cli.main import main
from csj_ray.config.data import DataConfig
from csj_ray.config.validation import WholeConfig
from csj_ray.models.weights import Weights
from csj_ray.nodes.kind import find_kind
from csj_ray.storage import Location
from csj_ray.tasks.segmentation import node as segmentation
from csj_ray.tasks.segmentation import sequences as segmentation_tracks
from csj_ray.tasks.segmentation.data.frame_labels import read_runs
from csj_ray.tasks.segmentation.data.toy import write_long_toy_set
from csj_ray.tasks.segmentation.segmenter import segment_video
from csj_ray.training.journal import Interrupted, Journal
from csj_ray.training.worker import Worker
from tests.running import TINY, assert_same_bits, run

SCORES = ["accuracy", "edit", "f1@10", "f1@25", "f1@50", "videos"]
QUICK = ["compute.precision=fp32", "segmentation.fps=3", "segmentation.tuning.clips=8"]
TUNED = ["segmentation.backbone=finetuned", "segmentation.tuning.max_steps=4"]


def segment(output, root, *words, code=0):
    """The node's entry in the results, and its folder."""
    data = ["data.dataset=auto", f"data.root={root}"]
    entry = run(output, "segment", *TINY, *QUICK, *data, *words, code=code)["segmentation"]
    return entry, Path(output, entry["folder"])


def scores(metrics):
    return {name: metrics[name] for name in SCORES}


def tensors(folder):
    return Weights.read(Location.of(folder)).tensors


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Split 1 trains on three videos and tests on five."""
    root = tmp_path_factory.mktemp("long")
    write_long_toy_set(Location.of(root), videos=8)
    for side, numbers in (("train", range(3)), ("test", range(3, 8))):
        names = "".join(f"toy_{number:02}.txt\n" for number in numbers)
        (root / f"splits/{side}.split1.bundle").write_text(names)
    return root


@pytest.fixture(scope="module")
def frozen(videos, tmp_path_factory):
    """A setting that starts a node from calibrated random weights, which saves calibrating them."""
    _, folder = segment(tmp_path_factory.mktemp("frozen"), videos, "segmentation.max_steps=1")
    return f"weights={folder}"


@pytest.fixture(scope="module")
def tuned(videos, frozen, tmp_path_factory):
    return segment(tmp_path_factory.mktemp("tuned"), videos, frozen, *TUNED)


def test_the_nodes_files_give_its_scores(tuned, capsys):
    entry, folder = tuned
    assert main(["score-segments", f"{folder}/predictions", f"{folder}/groundTruth", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed.items() <= entry["metrics"].items() and {*SCORES, "edit_low"} <= printed.keys()
    assert entry["metrics"]["videos"] == 5 and (folder / "figures/timelines.png").exists()
    assert (folder / "train_videos.bundle").read_text() == "toy_00.txt\ntoy_01.txt\ntoy_02.txt\n"


def test_the_encoder_file_segments_a_video_as_the_node_did(tuned, videos):
    folder = Location.of(tuned[1])
    found = segment_video(Weights.read(folder), Location.of(videos / "videos/toy_03.mp4"), "cpu")
    predicted = read_runs(folder / "predictions/toy_03")
    assert len(found) > 1 and tuple(each.label for each in found) == predicted.labels
    assert [30 * each.end for each in found] == pytest.approx(predicted.ends)
    assert [each.start for each in found] == [0, *(each.end for each in found[:-1])]


def test_only_finetuning_changes_the_backbone(frozen, tuned, videos, tmp_path):
    start = tensors(frozen.removeprefix("weights="))
    _, kept = segment(tmp_path, videos, frozen, "segmentation.max_steps=2")
    for folder, changes in ((kept, False), (tuned[1], True)):
        same = {name: torch.equal(start[name], each) for name, each in tensors(folder).items()}
        assert same["backbone.conv1.weight"] != changes and same["backbone.bn1.running_mean"]


def test_a_resumed_run_equals_an_unbroken_one_and_extracts_nothing_twice(
    frozen, tuned, videos, tmp_path, monkeypatch
):
    stops, written = [("training", 2), ("extracting", 2), ("training", 30)], []
    write = segmentation_tracks.write_features

    def update(journal, phase, done, *_):
        if stops and (phase, done) == stops[0]:
            journal.stop_requested = True
            stops.pop(0)

    monkeypatch.setattr(Journal, "update", update)
    monkeypatch.setattr(Journal, "_write", lambda journal: None)
    monkeypatch.setattr(
        segmentation_tracks, "write_features", lambda *a: (written.append(a[0].name), write(*a))
    )
    job = job_of(tmp_path, videos, monkeypatch, frozen, *TUNED)
    for _ in range(len(stops)):
        with pytest.raises(Interrupted):
            segmentation.run(job, Worker())
    metrics = segmentation.run(job, Worker())
    assert metrics["resumed_from_step"] == 30 and scores(metrics) == scores(tuned[0]["metrics"])
    assert_same_bits(tensors(job.folder), tensors(tuned[1]))
    assert sorted(written) == [f"toy_{number:02}.npy" for number in range(8)]


def job_of(output, root, monkeypatch, *words):
    """The job that `csj run` would give the node's workers."""
    jobs = []
    with monkeypatch.context() as patch:
        patch.setattr(segmentation, "run", lambda job, worker: jobs.append(job) or {})
        segment(output, root, *words)
    return jobs[0]


def one_worker(rank, folder):
    """Takes its part in a run of each size that has room for it."""
    torch.set_num_threads(1)
    for world, job in pickle.loads((folder / "jobs").read_bytes()).items():
        if rank < world:
            store = distributed.FileStore(str(folder / f"store-{world}"), world)
            distributed.init_process_group("gloo", store=store, rank=rank, world_size=world)
            metrics = segmentation.run(job, Worker(rank=rank, world=world))
            distributed.barrier()
            distributed.destroy_process_group()
            if rank == 0:
                (folder / f"metrics-{world}").write_text(json.dumps(metrics))


def test_one_two_and_three_workers_give_the_same_scores(frozen, videos, tmp_path, monkeypatch):
    words = [frozen, "segmentation.batch=6", "segmentation.max_steps=8", *TUNED[:1]]
    words.append("segmentation.tuning.max_steps=1")
    jobs = {n: job_of(tmp_path / str(n), videos, monkeypatch, *words) for n in (1, 2, 3)}
    (tmp_path / "jobs").write_bytes(pickle.dumps(jobs))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    multiprocessing.spawn(one_worker, (tmp_path,), nprocs=3)
    one, two, three = (scores(json.loads((tmp_path / f"metrics-{n}").read_text())) for n in jobs)
    assert one == two == three and one["videos"] == 5
    one, two, three = (
        [read_runs(file) for file in (job.folder / "predictions").children()]
        for job in jobs.values()
    )
    assert one == two == three and len(set(one)) == 5 and max(len(r.labels) for r in one) > 1


def test_a_video_that_breaks_after_the_scan_is_left_out(frozen, videos, tmp_path, monkeypatch):
    root = shutil.copytree(videos, tmp_path / "videos")
    job, worker = job_of(tmp_path / "out", root, monkeypatch, frozen), Worker()
    (root / "videos/toy_04.mp4").write_bytes(b"gone")
    assert segmentation.run(job, worker)["videos"] == 4
    assert list(worker.undecodable) == ["videos/toy_04.mp4"]


def test_feature_files_are_learned_whichever_way_they_lie(feature_set, tmp_path):
    words = ["segmentation.feature_stride=2"]
    entry, _ = segment(tmp_path / "out", feature_set, *words)
    assert entry["metrics"]["f1@50"] > 90 and entry["metrics"]["videos"] == 5
    for file in feature_set.glob("features/*.npy"):
        np.save(file, np.load(file).T.copy())
    turned, _ = segment(tmp_path / "out", feature_set, *words)
    assert not turned["reused"] and scores(turned["metrics"]) == scores(entry["metrics"])


def test_weights_are_not_ignored_in_silence(feature_set, tuned, tmp_path, capsys):
    words = [f"data.root={feature_set}", f"weights={tuned[1]}", f"output={tmp_path}"]
    assert main(["run", "segment", *words, "--dry-run"]) == 2
    assert "would go unused" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("dataset", "setting", "value", "matters"),
    [
        ("auto", "segmentation.tcn.layers", 3, True),
        ("auto", "segmentation.background", ("SIL",), True),
        ("auto", "segmentation.fps", 5, True),
        ("auto", "model.depth", 34, True),
        ("auto", "segmentation.tuning.lr", 1, False),
        ("auto", "segmentation.workers", 2, False),
        ("auto", "segmentation.max_mismatch", 2, False),
        ("auto", "data.root", "/elsewhere", False),
        ("features", "segmentation.fps", 5, False),
        ("features", "model.depth", 34, False),
    ],
)
def test_the_key_holds_what_decides_the_result(dataset, setting, value, matters):
    config = section = WholeConfig(data=DataConfig(dataset=dataset))
    before = find_kind("segmentation").settings(config)
    *path, name = setting.split(".")
    for step in path:
        section = getattr(section, step)
    setattr(section, name, value)
    assert (find_kind("segmentation").settings(config) != before) == matters
