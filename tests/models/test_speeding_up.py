"""A backbone that was sped up gives the same features."""

import pytest
import torch
from torch import nn

from csj_ray.config.network import ModelConfig
from csj_ray.models import r2d3d
from csj_ray.models.winograd import WinogradConv3d


@pytest.mark.parametrize("shape", [(8, 7, 7), (4, 4, 4), (1, 1, 1), (2, 5, 3), (9, 2, 14)])
def test_winograd_equals_the_direct_convolution(shape):
    torch.manual_seed(0)
    conv, volumes = nn.Conv3d(6, 5, 3, padding=1, bias=False), torch.randn(3, 6, *shape)
    with torch.no_grad():
        torch.testing.assert_close(
            WinogradConv3d(conv.weight)(volumes), conv(volumes), atol=3e-5, rtol=0
        )


@pytest.mark.parametrize("frame_stages", [0, 2])
def test_r2d3d_keeps_its_features(frame_stages, monkeypatch):
    monkeypatch.setattr(r2d3d, "WINOGRAD_CHANNELS", 16)
    torch.manual_seed(0)
    backbone = r2d3d.R2D3D(ModelConfig(18, 4, frame_stages=frame_stages))
    backbone(clips := torch.randn(2, 10, 40, 40, 3) + 1)  # for BatchNorm's statistics
    with torch.no_grad():
        expected = backbone.eval()(clips)
        backbone.speed_up()
        assert sum(isinstance(each, WinogradConv3d) for each in backbone.modules()) == 6
        torch.testing.assert_close(backbone(clips), expected, atol=1e-4, rtol=1e-4)
