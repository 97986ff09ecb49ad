import json

import pytest

from csj_ray.cli.main import main
from csj_ray.config.recipe import load_recipe
from csj_ray.doctor import devices, feed
from csj_ray.doctor.workloads import projected_seconds, workloads_of
from csj_ray.graph.building import build_graph

WORDS = ["doctor", "demo", "runtime=debug", "compute.compile=false"]


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    for name in ("FEED_SECONDS", "DECODING_SECONDS"):
        monkeypatch.setattr(feed, name, 0.05)


def test_a_sound_machine_is_ready(device, capsys):
    assert main([*WORDS, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["ready"] and found["hardware"]["device"] == device.type
    (ours,) = found["devices"]
    assert ours["losses"] == pytest.approx(ours["cpu_losses"], rel=0.02)
    assert found["decoding"]["cached_ms"] < found["decoding"]["uncached_ms"]
    rate = min(ours["clips_per_second"]["pretrain"]["eager"], found["feed"]["clips_per_second"])
    assert found["projection"]["nodes"]["pretrain"]["seconds"] == pytest.approx(300 * 8 / rate)
    assert "retrieval" in found["projection"]["not_counted"]
    assert ("cores_for_a_gpu" in found) == (device.type == "cuda")


def test_a_device_that_computes_wrongly_is_named(monkeypatch, capsys):
    losses = iter([[4.0, 3.0, 2.0], [4.0, 3.0, 2.5]])
    monkeypatch.setattr(devices, "_losses", lambda *_: next(losses))
    assert main(WORDS) == 1
    printed = capsys.readouterr().out
    assert "Not ready.\nDevice 0 on " in printed and "not the CPU's" in printed
    assert "Feed" in printed and "Projected" not in printed


def test_wrong_frames_and_a_missing_gpu_are_both_reported(monkeypatch, capsys):
    read = feed.read_frames
    monkeypatch.setattr(feed, "read_frames", lambda file, at: read(file, [abs(i - 1) for i in at]))
    assert main([*WORDS, "compute.device=cuda", "--json"]) == 1
    machines, decoding = json.loads(capsys.readouterr().out)["faults"]
    assert "finds no GPU" in machines and "frames are off" in decoding


@pytest.mark.parametrize(
    ("gpus", "feed_rate", "seconds"), [(64, 1000, 7500), (8, 1000, 30_000), (32, 50, 15_000)]
)
def test_the_papers_run_is_projected_from_the_slower_of_step_and_feed(gpus, feed_rate, seconds):
    workloads = workloads_of(build_graph(load_recipe("pretrain_k400")), 240_000)
    projected = projected_seconds(workloads, {"pretrain": 100}, feed_rate, 240_000, gpus)
    assert projected == {"pretrain": (seconds, min(gpus, 32))}
