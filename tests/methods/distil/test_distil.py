"""Distillation, alone and beside CSJ."""

import math

import numpy as np
import pytest
import torch

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.config.network import ClipConfig
from csj_ray.datasets.toy import encode
from csj_ray.evaluation.inputs import open_video
from csj_ray.methods.distil.config import DistilConfig
from csj_ray.methods.distil.sample import Lessons, taught_sample
from csj_ray.methods.distil.task import relation_loss
from csj_ray.models.provenance import Provenance
from csj_ray.models.weights import Weights
from csj_ray.sampling.clips import even_windows
from csj_ray.sampling.feature_store import FeatureStore, Prepared
from csj_ray.sampling.stream import Draw
from csj_ray.storage import Location
from tests.features import needs_kind
from tests.published import image_model, tiny_model  # noqa: F401
from tests.running import PRETRAIN, TINY, run, trained_weights
from tests.training.tasks import make_task, micro_batches

DISTIL = [*PRETRAIN, "method=distil", "train.micro_batch=4", "distil.clips=2"]


def test_the_relation_loss_is_a_divergence_over_the_other_clips():
    torch.manual_seed(0)
    ours, theirs, total = torch.randn(5, 3), torch.randn(5, 7), 0.0
    for row in range(5):
        p, q = (
            [math.exp(torch.cosine_similarity(x[row], x[n], 0) / 0.5) for n in range(5) if n != row]
            for x in (theirs, ours)
        )
        pairs = zip(p, q, strict=True)
        total += sum(a / sum(p) * math.log(a / sum(p) / (b / sum(q))) for a, b in pairs)
    assert relation_loss(ours, theirs, 0.5) == pytest.approx(total / 5, rel=1e-4)


def test_the_student_comes_to_find_the_same_clips_alike():
    task, (batch,) = make_task("distil"), micro_batches("distil", 1)
    optimiser, (_, before) = torch.optim.Adam(task.parameters(), 0.01), task(batch)
    for _ in range(30):
        loss, after = task(batch)
        optimiser.zero_grad(), loss.backward(), optimiser.step()
    assert all(after[name] < 0.3 * before[name] for name in ("loss/feature", "loss/relation"))


def test_a_clip_comes_with_the_target_of_its_own_time(tmp_path):
    """Frame n has the brightness n, and the teacher counts frames at half the student's rate."""
    frames = np.arange(240, dtype=np.uint8).reshape(-1, 1, 1, 1) + np.zeros((16, 16, 3), np.uint8)
    (tmp_path / "ramp.mp4").write_bytes(encode(frames))
    video, teacher = open_video(tmp_path / "ramp.mp4"), ClipConfig(4, 2, fps=15)
    store, windows = FeatureStore(Location.of(tmp_path), 1), even_windows(video, teacher, 4)
    store.write(video, windows, 2.0 * windows.mean(1, keepdims=True))
    lessons = Lessons(DistilConfig(), teacher, Prepared(store, {}, False))
    draws = (Draw(video, -1, 0, step, 0, 0) for step in range(20))
    samples = [taught_sample(ClipConfig(4, 3, 16, 16), lessons, draw) for draw in draws]
    assert len({float(each["target"][0]) for each in samples}) == 4
    assert max(abs(each["clip"].mean() - each["target"][0]) for each in samples) < 14


def test_another_teacher_is_another_result(tmp_path):
    tiny_model(tmp_path / "same"), tiny_model(tmp_path / "other", seed=1)
    keys = [
        run(tmp_path / "out", *DISTIL, "train.max_steps=1", f"distil.teacher={teacher}")
        for teacher in (tmp_path / "same", tmp_path / "other")
    ]
    assert keys[0]["pretrain"]["key"] != keys[1]["pretrain"]["key"]


def test_beside_csj_one_backbone_learns_from_both(image_model, tmp_path):  # noqa: F811
    words = [*DISTIL, "method=csj+distil", f"distil.teacher={image_model}", "train.max_steps=2"]
    metrics = run(tmp_path, *words, "log_every=1")["pretrain"]["metrics"]
    assert metrics["loss"] == pytest.approx(metrics["loss/csj"] + metrics["loss/distil"])
    assert metrics["loss/cspc"] > 0 and metrics["loss/relation"] > 0
    assert sum(name.endswith("backbone.conv1.weight") for name in trained_weights(tmp_path)) == 1
    assert load_encoder(tmp_path).backbone.features == 32


@needs_kind("finetune")
def test_the_labels_that_a_teacher_has_seen_pass_to_its_student(toy, tmp_path, capsys):
    run(tmp_path / "teacher", "finetune", *TINY, "finetune.max_steps=1", "finetune.crops=1")
    teacher = f"distil.teacher={tmp_path / 'teacher'}"
    found = run(tmp_path / "student", *DISTIL, teacher, "train.max_steps=1")
    file = Location.of(tmp_path / "student" / found["pretrain"]["folder"])
    seen = Provenance.read(Weights.read(file).provenance, file)
    assert set(seen.labelled) == set(toy.videos("train").digest_starts)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs a teacher"),
        (["distil.teacher=/no/such/teacher"], "does not exist"),
        (["distil.teacher=OUTPUT"], "own output"),
        (["method=distil+distil"], "twice"),
        (["method=csj+distill"], "did you mean 'distil'"),
    ],
)
def test_mistakes_are_named_before_the_launch(words, cause, tmp_path, capsys):
    words = [word.replace("OUTPUT", str(tmp_path)) for word in words]
    assert main(["run", *DISTIL, *words, f"output={tmp_path}", "runtime=debug"]) == 2
    assert cause in capsys.readouterr().err


def test_a_teacher_without_the_method_is_not_ignored_in_silence(tmp_path, capsys):
    run(tmp_path, "pretrain", *TINY, "only=cache", "distil.teacher=hf:some/model")
    assert "distil.teacher is not used, since no node has method=distil" in capsys.readouterr().err
