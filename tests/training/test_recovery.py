"""Whatever stops a run, the next one ends with the weights of an unbroken run."""

import errno
import os
import signal
import subprocess

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.config.training import Schedule
from csj_ray.evaluation.inputs import centre_clips
from csj_ray.sampling.clips import frame_spec
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import user_cache
from csj_ray.training.meter import Meter
from csj_ray.training.step import Stepper
from csj_ray.video import FrameCache
from tests.running import (
    PRETRAIN,
    TINY,
    assert_same_bits,
    checkpoint_steps,
    launch,
    run,
    trained_weights,
    wait_for,
)

SHORT = [*PRETRAIN, "train.max_steps=7", "checkpoint.every_steps=2", "retries=0"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    output = tmp_path_factory.mktemp("unbroken")
    metrics = run(output, *SHORT)["pretrain"]["metrics"]
    assert (metrics["steps"], metrics["resumed_from_step"]) == (7, 0)
    assert checkpoint_steps(output) == [6, 7]
    return trained_weights(output)


def run_until(step, output, monkeypatch, words=SHORT):
    take_step = Stepper.__call__

    def crash(self, at, *rest):
        return take_step(self, at, *rest) if at < step else 1 / 0

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "__call__", crash)
        run(output, *words, code=1)


@pytest.mark.parametrize("step", range(7))
def test_a_crash_at_any_step(step, unbroken, tmp_path, monkeypatch):
    run_until(step, tmp_path, monkeypatch, [*SHORT, "checkpoint.every_steps=1"])
    assert run(tmp_path, *SHORT)["pretrain"]["metrics"]["resumed_from_step"] == step
    assert_same_bits(trained_weights(tmp_path), unbroken)


@pytest.mark.parametrize("kind", ["finetune", "probe"])
def test_downstream_training_resumes_too(kind, tmp_path, monkeypatch):
    words = [
        kind,
        *TINY,
        f"{kind}.max_steps=4",
        f"{kind}.crops=1",
        "checkpoint.every_steps=1",
        "retries=0",
    ]
    run(tmp_path / "unbroken", *words)
    run_until(2, tmp_path, monkeypatch, words)
    assert run(tmp_path, *words)[kind]["metrics"]["resumed_from_step"] == 2
    assert_same_bits(trained_weights(tmp_path, kind), trained_weights(tmp_path / "unbroken", kind))


def test_deterministic_kernels_resume_in_every_bit_on_any_device(device, tmp_path, monkeypatch):
    words = [*SHORT, "compute.deterministic=true"]
    run(tmp_path / "unbroken", *words)
    run_until(3, tmp_path, monkeypatch, words)
    assert run(tmp_path, *words)["pretrain"]["metrics"]["resumed_from_step"] == 2
    assert_same_bits(trained_weights(tmp_path), trained_weights(tmp_path / "unbroken"))


def test_an_operation_that_cannot_be_deterministic_is_named(device, tmp_path, monkeypatch):
    zeros = torch.zeros(2, device=device)
    monkeypatch.setattr(Stepper, "__call__", lambda *_: zeros.put_(zeros.long(), zeros + 1))
    entry = run(tmp_path, *SHORT, "compute.deterministic=true", code=1)["pretrain"]
    assert "no deterministic put_ on" in entry["error"]
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_monitor_and_the_log_leave_training_alone(unbroken, toy, tmp_path):
    results = run(tmp_path, *SHORT, "monitor.videos=96", "monitor.every_steps=3", "log_every=1")
    encoder, (gallery, queries) = load_encoder(tmp_path), toy.videos("train").hold_out(0.2)
    gallery = VideoSet(gallery).subset(72).table  # a quarter of the monitor's videos are queries
    cache = FrameCache(user_cache(), frame_spec(encoder.clip))
    known, asking = (
        encoder(np.concatenate([centre_clips(cache.attach(v), encoder.clip, 1) for v in videos]))
        for videos in (side.videos(range(len(side))) for side in (gallery, queries))
    )
    nearest = torch.cosine_similarity(asking[:, None], known, -1).argmax(1)
    recall = 100 * (gallery.labels[nearest] == queries.labels).mean()
    assert results["pretrain"]["metrics"]["monitor/recall@1"] == pytest.approx(recall)
    assert_same_bits(trained_weights(tmp_path), unbroken)
    events = EventAccumulator(str(next(tmp_path.glob("tensorboard/pretrain-*")))).Reload()
    tasks = [
        f"{group}/{task}"
        for group in ("loss", "weight")
        for task in ("lccd", "cspc", "clsc", "ccmr")
    ]
    for tag in (
        *tasks,
        *(f"cspc/accuracy_{axis}" for axis in "thw"),
        "clips_per_second",
        "data_wait",
    ):
        assert [event.step for event in events.Scalars(tag)] == list(range(1, 8))
    assert [event.step for event in events.Scalars("monitor/recall@1")] == [3, 6, 7]
    rates = [event.value for event in events.Scalars("learning_rate")]
    peak = results["pretrain"]["config"]["train"]["lr"]
    assert rates == pytest.approx(peak * (1 + np.cos(np.pi * np.arange(7) / 7)) / 2)
    (final,) = events.Scalars("final/monitor/recall@1")
    assert (final.step, final.value) == (7, pytest.approx(recall))
    assert b"train.max_steps: 7" in events.Tensors("settings")[0].tensor_proto.string_val[0]
    assert events.PluginTagToContent("hparams")
    assert events.Scalars("loss")[-1].value == pytest.approx(results["pretrain"]["metrics"]["loss"])


@pytest.mark.parametrize("damage", ["truncated", "one bit", "cut off"])
def test_a_newest_checkpoint_that_is_not_whole(damage, unbroken, tmp_path, monkeypatch, capsys):
    run_until(5, tmp_path, monkeypatch)
    newest = max(tmp_path.glob("nodes/*/checkpoints/step-*"))
    data = bytearray(newest.read_bytes())
    data[-100] ^= 1
    newest.write_bytes(data if damage == "one bit" else data[: len(data) // 2])
    if damage == "cut off":  # as a kill in mid-write leaves it
        newest.rename(newest.with_name(".0123.partial"))
    assert run(tmp_path, *SHORT)["pretrain"]["metrics"]["resumed_from_step"] == 2
    assert "steps since the last whole" in capsys.readouterr().err
    assert_same_bits(trained_weights(tmp_path), unbroken)
    assert len(list(newest.parent.iterdir())) == 2


def test_a_full_disk_keeps_the_older_checkpoints(unbroken, tmp_path, monkeypatch, capsys):
    def sync(descriptor):
        if checkpoint_steps(tmp_path) == [2, 4]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert main(["run", *SHORT, f"output={tmp_path}", "runtime=debug"]) != 0
    message = capsys.readouterr().err.splitlines()[-1]
    assert (
        "No space left" in message and "last whole checkpoint" in message and "00000004" in message
    )
    assert run(tmp_path, *SHORT)["pretrain"]["metrics"]["resumed_from_step"] == 4
    assert_same_bits(trained_weights(tmp_path), unbroken)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(Schedule, "lr_at", lambda self, step, steps: 1e-3 if step != 4 else 1e38)
    entry = run(tmp_path, *SHORT, "retries=3", code=1)["pretrain"]
    assert (
        entry["status"] == "failed"
        and "loss became" in entry["error"]
        and "00000004" in entry["error"]
    )
    assert checkpoint_steps(tmp_path) == [2, 4]
    assert all(tensor.isfinite().all() for tensor in trained_weights(tmp_path).values())


def test_checkpoints_are_taken_by_time_too(tmp_path, monkeypatch):
    run_until(
        3,
        tmp_path,
        monkeypatch,
        [*SHORT, "checkpoint.every_steps=99", "checkpoint.every_seconds=1e-9"],
    )
    assert checkpoint_steps(tmp_path) == [2, 3]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_writes_a_checkpoint_first(number, tmp_path):
    endless = [*PRETRAIN, "train.max_steps=1000000", "checkpoint.every_steps=1000000"]
    process = launch(tmp_path, *endless, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: list(tmp_path.glob("tensorboard/pretrain*/*")), process)
    process.send_signal(number)
    assert "the same command goes on" in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and len(checkpoint_steps(tmp_path)) == 1


def test_a_run_that_waits_for_data_says_so_once(tmp_path, monkeypatch, capsys):
    measure = Meter.row
    monkeypatch.setattr(Meter, "row", lambda self: measure(self) | {"data_wait": 0.6})
    run(tmp_path, *PRETRAIN, "train.max_steps=12", "log_every=1")
    assert capsys.readouterr().err.count("waits for data 60% of the time") == 1
