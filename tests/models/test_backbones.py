"""The contract of a backbone, over ours and over the manual's example."""

import pytest
import torch

from csj_ray import load_encoder
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.errors import UserError
from csj_ray.evaluation.calibration import calibrate
from csj_ray.evaluation.encoder import Encoder
from csj_ray.evaluation.inputs import centre_clips
from csj_ray.models.backbone import BACKBONES, make_backbone
from csj_ray.models.r2d3d import R2D3D
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from tests.manual import my_lab  # noqa: F401
from tests.published import MEAN, STD, TINY


def published(family):
    return {"config": {"model_type": family, **TINY[family][1]}, "mean": MEAN, "std": STD}


CLIP = ClipConfig(frames=4, stride=2, size=32, short_side=36)
MODELS = {
    "r2d3d": ModelConfig(10, 4),
    "r3d": ModelConfig(10, 4, frame_stages=0),
    "frames": ModelConfig(name="frames"),
    "grey frames": ModelConfig(
        name="frames", options={"network": "norb", "channels": 1, "size": 8}
    ),
    "image": ModelConfig(name="image", options=published("dinov2")),
    "temporal": ModelConfig(
        name="temporal", options=published("dinov2") | {"layer": 1, "width": 4}
    ),
    "video": ModelConfig(name="video", options=published("videomae")),
    "own": ModelConfig(width=4, name="my_lab.backbones:Small3d"),
}


@pytest.fixture(params=MODELS)
def backbone(request, my_lab):  # noqa: F811
    torch.manual_seed(0)
    backbone = make_backbone(MODELS[request.param])
    if request.param == "temporal":
        backbone.motion_share.fill_(0.5)
    return backbone


def test_every_backbone_of_ours_is_tried():
    assert BACKBONES.keys() <= {model.name for model in MODELS.values()}


def test_a_clips_feature_is_its_own_however_it_is_asked_for(backbone, device):
    backbone, frames = backbone.to(device).eval(), torch.randn(6, 32, 32, 3, device=device)
    windows = torch.tensor([[0, 1, 2, 3], [2, 3, 4, 5], [5, 5, 0, 1]], device=device)
    features = backbone(frames[windows])
    assert features.shape == (3, backbone.features) and features.std(0).sum() > 0
    torch.testing.assert_close(backbone.encode_windows(frames, windows), features)
    torch.testing.assert_close(backbone(frames[windows[1:2]]), features[1:2])
    for maps in backbone.feature_maps(frames[windows]):
        assert maps.dim() == 5 and len(maps) == 3


def test_every_weight_learns(backbone):
    backbone(torch.randn(2, 4, 32, 32, 3)).square().sum().backward()
    assert all(weight.grad.any() for weight in backbone.parameters() if weight.requires_grad)


def test_its_weights_bring_it_back(backbone, toy, tmp_path):
    (video,), encoder = toy.videos("test").videos([0]), Encoder(backbone, CLIP)
    clips = torch.from_numpy(centre_clips(video, CLIP))
    calibrate(encoder, iter([clips]))
    Weights.of(backbone, CLIP).write(Location.of(tmp_path / "encoder"))
    loaded = load_encoder(tmp_path / "encoder")
    assert loaded.backbone.config == backbone.config
    torch.testing.assert_close(loaded.embed(video.file), encoder(clips).mean(0))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (ModelConfig(name="r2d3"), "did you mean 'r2d3d'"),
        (ModelConfig(name="builtins:print"), "not a subclass"),
        (ModelConfig(options={"heads": 2}), r"model\.options\.heads"),
        (ModelConfig(name="frames", options={"sise": 2}), "did you mean 'size'"),
        (ModelConfig(name="frames", options={"network": "builtins:print"}), "must be a subclass"),
    ],
)
def test_what_is_no_backbone_is_refused_and_never_called(model, cause, capsys):
    with pytest.raises(UserError, match=cause):
        make_backbone(model)
    assert not capsys.readouterr().out


class Normalising(R2D3D):
    def forward(self, clips):
        return torch.nn.functional.normalize(super().forward(clips))


def test_a_forward_that_evaluation_would_bypass_is_refused():
    with pytest.raises(UserError, match="override `across_frames` instead"):
        make_backbone(ModelConfig(10, 4, name=f"{__name__}:Normalising"))
