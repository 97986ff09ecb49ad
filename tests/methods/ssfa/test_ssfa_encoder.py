"""SSFA's encoder is one like any other, and the manual's own network and images work."""

import json
from pathlib import Path

import safetensors.torch
import torch

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.models.image_networks import SmallCnn, normalised
from tests.manual import my_lab, write_examples  # noqa: F401
from tests.methods.ssfa.downloads import noise, save
from tests.running import recipe_file, run, trained_weights

NODES = {"sequences": {"kind": "sequences"}, "ssfa": {"kind": "ssfa", "parents": ["sequences"]}}


def test_it_exports_embeds_searches_and_is_scored(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = run("out", recipe_file(tmp_path, NODES), "scale=toy", "ssfa.max_steps=2")
    scored = run("scores", "retrieval", "scale=toy", "weights=out")["retrieval"]
    assert scored["metrics"]["videos"] == 36 and scored["config"]["model"]["name"] == "frames"
    child = recipe_file(tmp_path, NODES | {"probe": {"kind": "probe", "parents": ["ssfa"]}})
    assert main(["run", str(child), "scale=toy", "--dry-run"]) == 2
    assert "name its encoder as `weights`" in capsys.readouterr().err
    folder = Path(toy.root.path, "UCF-101/Up")
    video = min(folder.iterdir())
    assert main(["export", "out", "-o", "e.safetensors"]) == 0
    assert main(["embed", "e.safetensors", str(folder), "-o", "f.parquet"]) == 0
    capsys.readouterr()
    assert main(["search", "out", "f.parquet", str(video), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["video"] == video.name

    stored = safetensors.torch.load_file(
        Path("out", results["ssfa"]["folder"], "encoder.safetensors")
    )
    network, images = SmallCnn(3, 32), torch.from_numpy(noise(0, 2, 32, 32, 3))
    network.load_state_dict({k[8:]: v for k, v in stored.items() if k.startswith("network.")})
    expected = network(normalised(images)).mean(0, keepdim=True)
    torch.testing.assert_close(load_encoder("e.safetensors")(images[None]), expected)


def test_the_manuals_example(my_lab):  # noqa: F811
    write_examples("ssfa.md", my_lab)
    for number in range(15):
        save(my_lab / f"photos/{'abc'[number % 3]}-{number}.png", noise(number, 9, 9, 3))
    results = run("out", "images.yaml", "ssfa.max_steps=2")
    assert results["ssfa"]["metrics"]["scored_images"] == 4
    assert trained_weights("out", "ssfa")["head.weight"].shape == (3, 16)
    assert load_encoder("out").backbone.features == 16
