"""Whole recipes and commands on a GPU, at its default precision, held against the CPU."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from torch import distributed, multiprocessing

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.runtime.rendezvous import join
from tests.features import needs_kind
from tests.published import TINY as FAMILIES
from tests.published import image_model, tiny_model  # noqa: F401
from tests.running import PRETRAIN, TINY, run

pytestmark = pytest.mark.parametrize("device", ["cuda"], indirect=True)


@pytest.fixture(autouse=True)
def as_users_have_it(device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)


@pytest.fixture
def videos(toy):
    return Path(toy.root.path, "UCF-101", "Up")


def embedded(source, videos, file, *options):
    assert main(["embed", *map(str, (source, videos, "-o", file, *options))]) == 0
    return np.array(pq.read_table(file)["features"].to_pylist())


def assert_embeds_as_the_cpu_does(source, videos, folder, *options):
    expected = embedded(source, videos, folder / "cpu.parquet", "--device=cpu", *options)
    for precision, tolerance in {"fp32": 0.005, "bf16": 0.05}.items():
        file = folder / f"{precision}.parquet"
        found = embedded(source, videos, file, f"--precision={precision}", *options)
        errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
        assert 0 < errors.max() < tolerance, precision  # the same bits would be the CPU's


def test_a_classifier_learns_and_predicts_as_on_the_cpu(videos, tmp_path, capsys):
    found = run(tmp_path, "finetune", *TINY, "model.width=16", "finetune.max_steps=400")
    assert found["finetune"]["metrics"]["top1"] > 50  # of six classes

    def probabilities(*options):
        capsys.readouterr()
        assert main(["predict", str(tmp_path), str(videos), "--json", "-k6", *options]) == 0
        answers = json.loads(capsys.readouterr().out)
        return {
            (number, each["label"]): each["probability"]
            for number, answer in enumerate(answers)
            for each in answer["classes"]
        }

    assert probabilities() == pytest.approx(probabilities("--device=cpu"), abs=0.01)


def test_windows_are_the_cpus_and_a_query_finds_itself_from_either(videos, tmp_path, capsys):
    run(output := tmp_path / "out", *PRETRAIN, "train.max_steps=20")
    assert_embeds_as_the_cpu_does(output, videos, tmp_path, "--every=0.5")
    embedded(output, videos, features := tmp_path / "whole.parquet")
    query = sorted(videos.iterdir())[3]
    for where in ("--device=cpu", "--device=cuda"):
        capsys.readouterr()
        assert main(["search", *map(str, (output, features, query)), "--json", where]) == 0
        cosines = {row["video"]: row["cosine"] for row in json.loads(capsys.readouterr().out)}
        assert cosines[query.name] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_published_model_embeds_as_on_the_cpu(family, videos, tmp_path):
    tiny_model(tmp_path / "model", family)
    assert_embeds_as_the_cpu_does(tmp_path / "model", videos, tmp_path)


@needs_kind("frozen")
def test_adapting_learns_motion(image_model, videos, tmp_path):  # noqa: F811
    words = ["data.dataset=toy", "train.max_steps=60", "clip.stride=2", "temporal.clips=2"]
    words += ["temporal.width=4", "train.batch=8", "train.micro_batch=8", "probe.max_steps=30"]
    found = run(output := tmp_path / "out", "adapt", f"weights={image_model}", *words)
    assert found["encoder"]["metrics"]["verdict"].startswith("Training helped")
    assert found["retrieval"]["metrics"]["recall@1"] > 45
    assert_embeds_as_the_cpu_does(output, videos, tmp_path)


def test_a_student_learns_beside_csj(image_model, tmp_path):  # noqa: F811
    words = [*PRETRAIN, "method=csj+distil", f"distil.teacher={image_model}", "distil.clips=2"]
    words += ["train.micro_batch=4", "log_every=20"]
    early, late = (
        run(tmp_path / str(steps), *words, f"train.max_steps={steps}")["pretrain"]["metrics"]
        for steps in (1, 100)
    )
    assert late["loss/distil"] < 0.9 * early["loss/distil"]


@needs_kind("ssfa")
def test_ssfa_completes_sequences_better_than_its_baseline(tmp_path):
    found = run(tmp_path, "ssfa_demo", "images.size=16", "ssfa.max_steps=100")
    assert found["ssfa"]["metrics"]["completion"] < found["unreg"]["metrics"]["completion"]


def test_a_loaded_encoder_answers_on_its_device(device, image_model, videos):  # noqa: F811
    files = sorted(videos.iterdir())[:3]
    found = load_encoder(image_model, device).embed(files)
    assert found.device.type == "cuda"
    torch.testing.assert_close(
        found.cpu(), load_encoder(image_model).embed(files), atol=0.01, rtol=0
    )


def join_alone(rank, folder):
    store = distributed.FileStore(str(folder / "store"), 1)
    peers = join(lambda: store, rank, 1, torch.device("cuda", 0), ["this machine"])
    assert (distributed.get_backend(), distributed.get_backend(peers)) == ("nccl", "gloo")
    distributed.destroy_process_group()


def test_a_worker_joins_through_nccl(tmp_path):
    """Alone, since NCCL wants a GPU for each worker."""
    multiprocessing.spawn(join_alone, (tmp_path,))
