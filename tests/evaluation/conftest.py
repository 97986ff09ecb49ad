import pytest
import torch

from csj_ray.cli.main import main
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.models.r2d3d import R2D3D
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from tests.video.clips import write

RECIPE = """
description: every node that leaves an encoder or a figure
defaults: [scale/toy, _self_]
nodes:
  pretrain: {kind: pretrain}
  finetune: {kind: finetune, parents: [pretrain]}
  retrieval: {kind: retrieval, parents: [pretrain]}
"""
SHORT = ["train.max_steps=3", "finetune.max_steps=3", "monitor.videos=0", "model.depth=10"]


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Twelve different videos, in two class folders."""
    root = tmp_path_factory.mktemp("videos")
    for number in range(12):
        (folder := root / ("wide", "tall")[number % 2]).mkdir(exist_ok=True)
        size = (48, 64 + 2 * number) if number % 2 == 0 else (64 + 2 * number, 48)
        write(folder / f"{number}.mp4", frames=9 + 3 * number, size=size)
    return root


@pytest.fixture(scope="session")
def video(videos):
    return videos / "wide" / "10.mp4"


@pytest.fixture(scope="session")
def trained(videos, tmp_path_factory):
    """The output of a short run, and the very encoder that pretraining held in memory."""
    from csj_ray.methods import pretrain

    folder, held, make = tmp_path_factory.mktemp("run"), [], pretrain.first_encoder
    (folder / "recipe.yaml").write_text(RECIPE)
    places = ["data.dataset=auto", f"data.root={videos}", f"output={folder / 'out'}"]
    how = ["runtime=debug", "compute.precision=fp32", "compute.device=cpu", "compute.threads=1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pretrain, "first_encoder", lambda *a: held.append(make(*a)) or held[-1])
        assert main(["run", str(folder / "recipe.yaml"), *places, *how, *SHORT]) == 0
    return folder / "out", held[0]


@pytest.fixture(scope="session")
def output(trained):
    return trained[0]


@pytest.fixture(scope="session")
def node(output):
    return lambda kind: next(output.glob(f"nodes/{kind}-*"))


@pytest.fixture
def csj(capsys):
    """Runs a command, checks its exit code, and gives what it printed."""

    def run(*words, code=0):
        capsys.readouterr()
        found = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert found == code, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The file of an untrained encoder. Its clips are 4 frames, 2 apart, so they reach over 7."""
    torch.manual_seed(0)
    backbone, file = R2D3D(ModelConfig(10, 4)), tmp_path_factory.mktemp("tiny") / "e.safetensors"
    backbone(torch.randn(2, 4, 32, 32, 3))  # for BatchNorm's statistics
    Weights.of(backbone, ClipConfig(4, 2, 32, 36)).write(Location.of(file))
    return file


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """Eight seconds, with a keyframe every 12 frames."""
    return write(tmp_path_factory.mktemp("long") / "long.mp4", frames=240)
