import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open

from csj_ray import load_encoder
from csj_ray.errors import UserError
from csj_ray.evaluation import export
from csj_ray.evaluation.inputs import centre_clips, open_video
from csj_ray.models.weights import Weights
from csj_ray.storage import Location


def test_every_source_gives_the_training_models_features(trained, node, video, csj, tmp_path):
    output, in_training = trained
    csj("export", output, "-o", tmp_path / "e.safetensors")
    checkpoint = max(node("pretrain").glob("checkpoints/*"))
    wanted = in_training.embed(video)
    for source in (tmp_path / "e.safetensors", output, node("pretrain"), checkpoint):
        torch.testing.assert_close(load_encoder(source).embed(video), wanted, rtol=0, atol=0)
    assert not torch.allclose(load_encoder(output, node="finetune").embed(video), wanted)


def test_the_recorded_normalisation_is_the_one_applied(trained, video, csj, tmp_path):
    output, in_training = trained
    csj("export", output, "-o", tmp_path / "e.safetensors")
    with safe_open(tmp_path / "e.safetensors", "np") as file:
        about = json.loads(file.metadata()["csj_ray"])
    assert about["format_version"] == 1
    rule = about["preprocessing"]["normalisation"]
    clips = centre_clips(open_video(video), in_training.clip)
    pixels = torch.tensor((clips / rule["divide_by"] - rule["mean"]) / rule["std"]).float()
    features = in_training.eval().backbone(pixels).mean(0)
    torch.testing.assert_close(features, in_training.embed(video), rtol=1e-4, atol=1e-5)


def test_onnx_gives_the_same_features_by_the_manuals_code(output, videos, video, csj, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = tmp_path / "e.onnx"
    csj("export", output, "--node", "finetune", "-o", model)
    manual = (Path(__file__).parents[2] / "docs" / "encoder.md").read_text()
    exec(re.search(r"```python\n(import json.*?)```", manual, re.S)[1], code := {})
    encoder = load_encoder(output, node="finetune")
    for file in (video, videos / "tall" / "1.mp4"):  # the second is shorter than a clip
        np.testing.assert_allclose(code["embed"](model, file), encoder.embed(file), 1e-4, 1e-5)

    session = onnxruntime.InferenceSession(model)
    head = Weights.read(Location.of(next(output.glob("nodes/finetune-*")))).tensors
    for count in (1, 3):
        clips = centre_clips(open_video(video), encoder.clip, count)
        features, logits = session.run(None, {"clips": clips})
        wanted = encoder(torch.from_numpy(clips)).detach()
        np.testing.assert_allclose(features, wanted, 1e-4, 1e-5)
        np.testing.assert_allclose(
            logits, wanted @ head["head.weight"].T + head["head.bias"], 1e-4, 1e-5
        )
    assert str(Path(export.__file__).parent).encode() not in model.read_bytes()


def test_onnx_without_the_extra_says_what_to_install(output, csj, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    assert ".[onnx]" in csj("export", output, "--onnx", "-o", tmp_path / "e", code=2).err
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(output, node, video, csj, tmp_path):
    encoder = node("pretrain") / "encoder.safetensors"
    (tmp_path / "link").symlink_to(encoder.parent)
    before = encoder.read_bytes(), video.read_bytes()
    csj("export", output, "-o", encoder, code=2)
    csj("export", encoder, "-o", tmp_path / "link" / encoder.name, code=2)
    csj("embed", output, video.parent, "-o", video, code=2)
    assert (encoder.read_bytes(), video.read_bytes()) == before


def test_a_run_gives_its_only_encoder_or_lists_them(output, node, tmp_path):
    copy = Path(shutil.copytree(output, tmp_path / "out"))
    results = json.loads((copy / "results.json").read_text())
    results["lr=1"] = results.pop("pretrain")
    (copy / "results.json").write_text(json.dumps(results))
    with pytest.raises(UserError, match="in finetune, lr=1; choose one with --node"):
        load_encoder(copy)
    with pytest.raises(UserError, match="did you mean 'finetune'"):
        load_encoder(copy, node="fintune")
    results["finetune"]["status"] = "failed"
    (copy / "results.json").write_text(json.dumps(results))
    assert torch.equal(
        load_encoder(copy).backbone.conv1.weight, load_encoder(output).backbone.conv1.weight
    )
    with pytest.raises(UserError, match="holds neither"):
        load_encoder(node("retrieval"))


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("backbone.layer2.0.bn1.bias", None, "is missing"),
        ("backbone.layer9.weight", torch.ones(1), "is not part of the network"),
        ("stray", torch.ones(1), "is not part of the network"),
        ("backbone.bn1.weight", torch.ones(3), "is [3], not [8]"),
        ("head.bias", torch.ones(5), "is [5], not [2]"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(node, csj, tmp_path, name, tensor, message):
    weights = Weights.read(Location.of(node("finetune")))
    weights.tensors = {k: v for k, v in {**weights.tensors, name: tensor}.items() if v is not None}
    weights.write(Location.of(tmp_path / "bad"))
    assert (
        f"'{name}' {message}" in csj("export", tmp_path / "bad", "-o", tmp_path / "e", code=2).err
    )


def test_a_damaged_file_is_refused(node, tmp_path):
    data = (node("pretrain") / "encoder.safetensors").read_bytes()
    for damaged in (data[:-100], data[:-1] + bytes([data[-1] ^ 1])):
        (tmp_path / "e").write_bytes(damaged)
        with pytest.raises(UserError, match="is damaged"):
            load_encoder(tmp_path / "e")
