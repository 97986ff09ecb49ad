"""A published model works wherever an encoder of ours does."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.config.training import Schedule
from csj_ray.features import declared
from csj_ray.models.published.temporal import TemporalModel
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from csj_ray.tasks.classification.tasks import Finetune
from csj_ray.training.step import Stepper
from tests.published import image_model, offline, publish, tiny_model  # noqa: F401
from tests.running import recipe_file, run

QUICK = ["compute.threads=1", "compute.precision=fp32"]


def csj(*words):
    assert main([*map(str, words)]) == 0


@pytest.fixture(scope="module")
def videos(toy, tmp_path_factory):
    """Two classes of five groups."""
    root = tmp_path_factory.mktemp("videos")
    for video in Path(toy.root.path).glob("UCF-101/*/v_[UD]*_g0[1-5]_c01*"):
        (root / video.parent.name).mkdir(exist_ok=True)
        shutil.copy(video, root / video.parent.name)
    return root


@pytest.mark.parametrize("family", ["dinov2", "videomae"])
def test_every_task(family, videos, tmp_path):
    tiny_model(model := tmp_path / "model", family)
    nodes = {kind: {"kind": kind} for kind in ("retrieval", "probe", "finetune")}
    brief = {"max_steps": 2, "batch": 4, "micro_batch": 4, "crops": 1}
    settings = {"probe": brief, "finetune": brief}
    if "segmentation" in declared("KINDS"):
        nodes["segmentation"] = {"kind": "segmentation"}
        settings["segmentation"] = {"data": {"dataset": "toy"}, "max_steps": 1, "fps": 1}
        settings["segmentation"] |= {"backbone": "finetuned", "train_videos": 1}
        settings["segmentation"] |= {"tuning": {"max_steps": 1, "clips": 4}}
    recipe = recipe_file(tmp_path, nodes, **settings)
    found = run(out := tmp_path / "out", recipe, f"weights={model}", f"data.root={videos}", *QUICK)
    assert {entry["config"]["clip"]["size"] for entry in found.values()} == {32}

    start = load_encoder(model).embed(video := min(videos.glob("*/*")))
    for name in nodes.keys() - {"retrieval"}:
        csj("predict", out, "--node", name, video)
        assert torch.equal(load_encoder(out, node=name).embed(video), start) == (name == "probe")


def test_an_export_needs_neither_the_hub_nor_its_cache(
    image_model,  # noqa: F811
    publish,  # noqa: F811
    videos,
    tmp_path,
    capsys,
):
    publish("lab/model", image_model, "a" * 40)
    features, encoder = tmp_path / "features.parquet", tmp_path / "encoder.safetensors"
    csj("embed", "hf:lab/model", videos, "-o", features)
    csj("export", "hf:lab/model", "-o", encoder)
    shutil.rmtree(tmp_path / "hub")
    query = pq.read_table(features)["video"][3].as_py()
    capsys.readouterr()
    csj("search", encoder, features, videos / query, "--json")
    nearest = json.loads(capsys.readouterr().out)[0]
    assert (nearest["video"], nearest["cosine"]) == (query, pytest.approx(1))
    csj("info", encoder)
    said = capsys.readouterr().out
    assert "of the type dinov2" in said and "model=lab/model" in said and "depth" not in said


def test_fine_tuning_moves_the_model_less_than_its_new_head(image_model):  # noqa: F811
    task = Finetune(load_encoder(image_model).backbone, 2, 0.0)
    before = {name: weight.detach().clone() for name, weight in task.named_parameters()}
    clips = torch.randint(256, (2, 1, 32, 32, 3), dtype=torch.uint8)
    batch = {"clip": clips, "jitter": None, "label": torch.tensor([0, 1])}
    Stepper(task, Schedule(), 1, torch.device("cpu"), "fp32")(0, [batch], [0])
    moves = {n: float((w.detach() - before[n]).abs().max()) for n, w in task.named_parameters()}
    # Adam's first step is as long as its rate.
    assert moves["backbone.model.layernorm.bias"] == pytest.approx(
        0.03 * moves["head.weight"], 0.02
    )


def test_onnx_gives_the_same_features_with_temporal_stages(image_model, tmp_path):  # noqa: F811
    onnxruntime = pytest.importorskip("onnxruntime")
    image = load_encoder(image_model)
    backbone = TemporalModel.on(image.backbone, None, 4)
    backbone.motion_share.fill_(0.5)
    backbone(torch.randn(2, 4, 32, 32, 3))  # for BatchNorm's statistics
    Weights.of(backbone, image.clip).write(Location.of(file := tmp_path / "e.safetensors"))
    csj("export", file, "-o", tmp_path / "e.onnx")
    clips = np.random.default_rng(0).integers(0, 256, (3, 4, 32, 32, 3), np.uint8)
    (features,) = onnxruntime.InferenceSession(tmp_path / "e.onnx").run(None, {"clips": clips})
    np.testing.assert_allclose(features, load_encoder(file)(clips).detach(), 1e-4, 1e-4)


def test_the_revision_is_in_the_key_and_can_be_named(
    image_model,  # noqa: F811
    publish,  # noqa: F811
    videos,
    tmp_path,
):
    def key(name, cache):
        words = [f"weights={name}", f"data.root={videos}", f"cache_dir={tmp_path / cache}"]
        return run(tmp_path / "out", "retrieval", *words, *QUICK)["retrieval"]["key"]

    publish("lab/model", image_model, "a" * 40)
    first = key("hf:lab/model", "here")
    publish("lab/model", image_model, "b" * 40)
    assert key("hf:lab/model", "here") != first
    assert key(f"hf:lab/model@{'a' * 40}", "on another machine") == first
