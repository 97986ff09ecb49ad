"""Runs the examples of docs/extending.md, as the page gives them."""

import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.features import declared
from tests.manual import DOCS, my_lab  # noqa: F401
from tests.running import run

SHORT = ["train.max_steps=2", "finetune.max_steps=2", "probe.max_steps=2", "finetune.crops=1"]
SHORT += ["probe.crops=1", "monitor.videos=8"]


@pytest.fixture
def videos(my_lab, toy):  # noqa: F811
    (folder := my_lab / "videos").mkdir()
    for video in Path(toy.root.path).glob("UCF-101/*/v_[UD]*_g0[1-5]_*"):
        shutil.copy(video, folder / video.name[2:].replace("_", "-"))
    return folder


def csj(*words):
    assert main([*map(str, words)]) == 0


def test_a_backbone_and_a_method_of_ones_own_go_through_every_task(videos):
    words = [*re.search(r"csj run (.*)", (DOCS / "extending.md").read_text())[1].split(), *SHORT]
    if "segmentation" in declared("KINDS"):
        words += [
            "nodes.segment={kind:segmentation,parents:[pretrain]}",
            "segmentation.max_steps=2",
        ]
        words += ["segmentation.backbone=finetuned", "segmentation.tuning.max_steps=1"]
    results = run("out", *words)
    first, second = (results[f"pretrain[custom.dropout={share}]"] for share in (0.1, 0.5))
    assert first["metrics"]["steps"] == 2 and first["metrics"]["loss"] != second["metrics"]["loss"]
    for task in ("retrieval", "probe", "finetune"):
        assert results[f"{task}[custom.dropout=0.5]"]["metrics"]["videos"] == 4  # one person's

    node, video = Path("out", first["folder"]), min(videos.iterdir())
    csj("export", node, "-o", "encoder.safetensors")
    csj("embed", "encoder.safetensors", videos, "-o", "features.parquet")
    csj("search", node, "features.parquet", video)
    csj("predict", "out", "--node", "finetune[custom.dropout=0.1]", video)
    from_checkpoint = load_encoder(max(node.glob("checkpoints/step-*")))
    assert type(from_checkpoint.backbone).__name__ == "Small3d"
    stored = torch.tensor(pq.read_table("features.parquet")["features"][0].as_py())
    torch.testing.assert_close(from_checkpoint.embed(video), stored)

    again = run("out", *words, "only=pretrain")
    with Path("my_lab/backbones.py").open("a") as file:
        file.write("# edited\n")
    edited = run("out", *words, "only=pretrain")
    assert all(e["reused"] for e in again.values()) and not any(
        e["reused"] for e in edited.values()
    )


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("custom.dropuot=0.1", "did you mean 'custom.dropout'"),
        ("custom.dropout=lots", "custom.dropout is 'lots'"),
        ("method=csj", "CSJ needs R2D3D's stages"),
        ("method=my_lab.arrow:Settings", "is not a csj_ray.Method"),
    ],
)
def test_mistakes_are_refused_before_the_run(my_lab, word, cause, capsys):  # noqa: F811
    assert main(["run", "recipe.yaml", word, "--dry-run"]) == 2
    assert cause in capsys.readouterr().err


def test_a_kind_of_ones_own_is_keyed_by_the_settings_that_it_names(videos):
    words = ["recipe.yaml", "nodes.frames={kind:'my_lab.count:FRAMES'}", "only=frames"]
    assert run("out", *words)["frames"]["metrics"]["frames"] == 16 * 48
    assert run("out", *words, "seed=1")["frames"]["reused"]
    assert run("out", *words, "clip.fps=15")["frames"]["metrics"]["frames"] == 16 * 24


def test_a_method_is_keyed_by_the_functions_that_it_names_and_by_any_type_of_setting(videos):
    Path("my_lab/lazy.py").write_text(
        "from dataclasses import dataclass\nfrom pathlib import Path\nfrom csj_ray import Method\n"
        "@dataclass\nclass Settings:\n    dropout: float = 0.1\n    notes: Path = Path('a')\n"
        "LAZY = Method(Settings, 'my_lab.arrow:maybe_reversed', 'my_lab.arrow:ArrowOfTime')\n"
    )
    words = ["recipe.yaml", "method=my_lab.lazy:LAZY", "only=pretrain", *SHORT]
    keys = {run("out", *words, *more)["pretrain"]["key"] for more in ([], ["custom.notes=b"])}
    with Path("my_lab/arrow.py").open("a") as file:
        file.write("# edited\n")
    assert len(keys | {run("out", *words)["pretrain"]["key"]}) == 3
