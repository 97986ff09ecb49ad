import os
import subprocess
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from csj_ray.models import convolutions


def outputs_and_gradients(convolve, volumes, weight):
    output = convolve(volumes, weight)
    push = torch.randn(output.shape, generator=torch.manual_seed(1)).to(output.dtype)
    return [output, *torch.autograd.grad(output, [volumes, weight], push)]


def direct(volumes, weight, stride=1):
    return F.conv3d(volumes, weight, stride=stride, padding=1)


@pytest.mark.parametrize("shape", [(1, 3, 2, 1, 1), (2, 5, 4, 3, 4), (3, 2, 8, 7, 7)])
def test_winograd_equals_the_direct_convolution(shape):
    torch.manual_seed(0)
    volumes = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(4, shape[1], 3, 3, 3, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(
        outputs_and_gradients(convolutions.winograd_in_time, volumes, weight),
        outputs_and_gradients(direct, volumes, weight),
    )


@pytest.mark.parametrize(
    ("frames", "stride", "used"), [(8, 1, True), (9, 1, False), (8, 2, False), (4, 1, False)]
)
def test_a_wide_layer_trains_in_bf16_within_its_rounding(frames, stride, used, monkeypatch):
    torch.manual_seed(0)
    calls, winograd = [], convolutions.winograd_in_time
    monkeypatch.setattr(
        convolutions, "winograd_in_time", lambda *a: calls.append(1) or winograd(*a)
    )
    layer = convolutions.Conv3d(256, 16, 3, stride, padding=1, bias=False)
    volumes = torch.randn(2, 256, frames, 7, 7).relu().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        ours = outputs_and_gradients(lambda x, _: layer(x.bfloat16()), volumes, layer.weight)
    exact = outputs_and_gradients(partial(direct, stride=stride), volumes, layer.weight)
    assert len(calls) == used
    assert all((a - b).norm() < 0.01 * b.norm() for a, b in zip(ours, exact, strict=True))


def test_an_exported_wide_layer_takes_any_batch():
    torch.manual_seed(0)
    layer = convolutions.Conv3d(256, 16, 3, padding=1, bias=False).eval()
    volumes, any_batch = torch.randn(4, 256, 4, 7, 7), ({0: torch.export.Dim("batch")},)
    exported = torch.export.export(layer, (volumes,), dynamic_shapes=any_batch).module()
    for some in (volumes[:2], volumes):
        torch.testing.assert_close(exported(some), layer(some), rtol=1e-4, atol=1e-5)


def test_a_narrow_shortcut_equals_the_strided_convolution():
    layer, maps = convolutions.Conv2d(4, 8, 1, 2), torch.randn(3, 4, 7, 10)
    torch.testing.assert_close(layer(maps), F.conv2d(maps, layer.weight, layer.bias, 2))


def test_narrow_networks_train_without_avx512():
    """In a process of its own, since oneDNN reads the setting once, and the fault is a crash."""
    script = """if True:
        import torch
        from csj_ray.config.network import ModelConfig
        from csj_ray.models.r2d3d import R2D3D
        torch.manual_seed(0)
        clips = torch.randn(10, 8, 40, 40, 3)
        for width, frame_stages in ((2, 2), (4, 2), (7, 2), (8, 2), (4, 0)):
            network = R2D3D(ModelConfig(10, width, frame_stages=frame_stages))
            weights = list(network.parameters())
            exact, ours = (
                torch.autograd.grad(network.to(t)(clips.to(t)).square().sum(), weights)
                for t in (torch.float64, torch.float32)
            )
            exact, ours = (torch.cat([g.flatten() for g in each]) for each in (exact, ours))
            assert (ours - exact).norm() < 0.05 * exact.norm()  # rounding may turn over a ReLU
    """
    environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
