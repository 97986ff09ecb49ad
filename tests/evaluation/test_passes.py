import numpy as np
import pytest
import torch

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.evaluation import encoder as encoder_module
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.passes import in_passes
from csj_ray.models.r2d3d import R2D3D


@pytest.mark.parametrize("seed", range(20))
def test_pieces_come_back_whole_from_passes_of_one_size(seed):
    rng, sizes = np.random.default_rng(seed), []
    pieces = [torch.rand(length, 2) for length in rng.integers(1, 12, rng.integers(8))]
    size = int(rng.integers(1, 9))
    found = list(in_passes(lambda x: sizes.append(len(x)) or -x, enumerate(pieces), size))
    torch.testing.assert_close(found, [(tag, -rows) for tag, rows in enumerate(pieces)])
    assert sizes == [size] * -(-sum(map(len, pieces)) // size)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_videos_share_passes_and_features_do_not_depend_on_which(
    precision, toy, device, monkeypatch
):
    torch.manual_seed(0)
    monkeypatch.setattr(encoder_module, "PASS_LIMITS", dict.fromkeys(["cpu", "gpu"], (13, 10**6)))
    backbone, shapes = R2D3D(ModelConfig(10, 16)).to(device), set()
    encoder = Encoder(backbone, ClipConfig(8, 2, 32, 36), precision)
    for layer in (backbone.conv1, backbone.layer3):
        layer.register_forward_pre_hook(lambda _, inputs: shapes.add(inputs[0].shape))
    videos = list(enumerate(toy.videos("train").videos(range(9))))
    alone = dict(encoder.encode_videos(videos, Views(3)))
    for world in (2, 3):
        shares = (videos[rank::world] for rank in range(world))
        shared = dict(pair for share in shares for pair in encoder.encode_videos(share, Views(3)))
        assert all(torch.equal(shared[row], alone[row]) for row in range(9))
    assert sorted(shape[0] for shape in shapes) == [13, 52]
    assert len({features.sum().item() for features in alone.values()}) == 9
