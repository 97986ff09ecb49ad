import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.plain_csj import PlainCsj, with_nine_clips
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.training import Schedule
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.methods.csj.network.fpn import pool_by_products
from csj_ray.methods.csj.network.non_local import NonLocal
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.models.convolutions import Conv3d
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.batches import collate
from csj_ray.training.step import Stepper

CLIP = ClipConfig(frames=8, size=40)
FOUR = ("lccd", "cspc", "clsc", "ccmr")


def arrays(config, clip=CLIP, count=2):
    rng = np.random.default_rng(0)
    clips = rng.integers(0, 256, (count, clip.frames, clip.size, clip.size, 3), np.uint8)
    return collate(
        [make_jigsaw(frames, config, config.grid_of(clip), 0.5, rng) for frames in clips]
    )


def batch_for(config):
    return {name: torch.from_numpy(array) for name, array in arrays(config).items()}


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (ModelConfig(18), 31_820_352),
        (ModelConfig(34), 60_802_880),
        (ModelConfig(18, last_width=256), 14_057_536),
        (ModelConfig(34, last_width=256), 32_422_208),
    ],
)
def test_parameter_counts(model, count):
    with torch.device("meta"):
        assert sum(weight.numel() for weight in R2D3D(model).parameters()) == count


def test_shapes_are_those_of_table_4():
    with torch.device("meta"):
        backbone = R2D3D(ModelConfig())
        assert backbone.feature_maps(torch.empty(2, 16, 112, 112, 3))[-1].shape == (2, 512, 4, 4, 4)
        assert backbone.frame_maps(torch.empty(16, 112, 112, 3))[-1].shape == (16, 128, 14, 14)


@pytest.mark.parametrize(
    ("model", "config"),
    [
        (ModelConfig(18, 4), CsjConfig()),
        (ModelConfig(10, 4, frame_stages=0), CsjConfig()),
        (ModelConfig(10, 4), CsjConfig(("lccd", "ccmr"), grid=(4, 4, 4))),
        (ModelConfig(10, 2), CsjConfig(("direct",), grid=(4, 4, 4))),
    ],
)
def test_shared_stages_equal_nine_plain_passes(model, config):
    torch.manual_seed(0)
    ours = CsjTask(R2D3D(model), config, CLIP).double().eval()
    for norm in ours.modules():
        if isinstance(norm, nn.modules.batchnorm._BatchNorm):
            for values in (norm.weight, norm.running_var):
                nn.init.uniform_(values, 0.5, 1.5)
            for values in (norm.bias, norm.running_mean):
                nn.init.normal_(values, std=0.2)
    plain = PlainCsj(model, config, CLIP).double().eval()
    plain.copy_weights(ours)

    batch = batch_for(config)
    our_loss, plain_loss = ours(batch)[0], plain(with_nine_clips(ours, batch))[0]
    torch.testing.assert_close(our_loss, plain_loss, rtol=1e-12, atol=0)
    (our_loss + plain_loss).backward()
    theirs = dict(plain.named_parameters())
    for name, weight in ours.named_parameters():
        assert weight.grad.any(), name
        torch.testing.assert_close(
            weight.grad.flatten(), theirs[name].grad.flatten(), rtol=1e-8, atol=1e-12
        )


@pytest.mark.parametrize("tasks", [t for n in (1, 2, 3, 4) for t in combinations(FOUR, n)])
def test_every_subset_uses_all_its_weights(tasks):
    """DDP on GPUs fails on a weight that gets no gradient."""
    config = CsjConfig(tasks, adaptive_weights=len(tasks) % 2 == 0)
    task = CsjTask(R2D3D(ModelConfig(10, 2)), config, CLIP)
    loss, measures = task(batch_for(config))
    loss.backward()
    assert all(weight.grad is not None for weight in task.parameters() if weight.requires_grad)
    assert {name[5:] for name in measures if name.startswith("loss/")} == set(tasks)


def test_non_local_block_matches_a_loop():
    torch.manual_seed(0)
    block, shuffled, raw = (
        NonLocal(6).eval(),
        torch.randn(4, 6, 2, 1, 3),
        torch.randn(2, 6, 2, 1, 3),
    )
    assert torch.equal(block(shuffled, raw), shuffled)  # at first
    nn.init.ones_(block.norm.weight)
    for index, clip in enumerate(shuffled):
        places, guide = clip.flatten(1).T, raw[index // 2].flatten(1).T
        attention = (block.query(places) @ block.key(guide).T / 3**0.5).softmax(1)
        expected = places + block.norm(block.output(attention @ block.value(guide)))
        torch.testing.assert_close(block(shuffled, raw)[index].flatten(1).T, expected)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("frames", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("side", [1, 2, 4])
def test_bf16_gradients_are_right_on_small_volumes(stride, frames, side):
    torch.manual_seed(0)
    conv = Conv3d(64, 64, 3, stride, padding=1, bias=False).to(memory_format=torch.channels_last_3d)
    volumes = torch.randn(36, frames, side, side, 64).bfloat16().movedim(-1, 1)
    (exact,) = torch.autograd.grad(conv(volumes.float()).square().sum(), conv.weight)
    with torch.autocast("cpu", torch.bfloat16):
        loss = conv(volumes).float().square().sum()
    assert (torch.autograd.grad(loss, conv.weight)[0] - exact).norm() < 0.02 * exact.norm()


def test_a_step_reads_nothing_back_from_the_device():
    """These are the operations at which a GPU would have to be waited for."""
    config = CsjConfig()
    stepper = Stepper(
        CsjTask(R2D3D(ModelConfig(10, 2)), config, CLIP),
        Schedule(),
        10,
        torch.device("cpu"),
        "fp32",
    )
    reads = []

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(
                function.tags
            ):
                reads.append(function)
            return function(*args, **(kwargs or {}))

    with Watch():
        sums = stepper(0, [batch_for(config)] * 2, [0, 1])
        assert reads == []
        sums["loss"][0].item()
    assert len(reads) == 1


def test_the_step_imports_with_torch_and_numpy_alone():
    others = [
        "ray",
        "av",
        "pyarrow",
        "hydra",
        "omegaconf",
        "pydantic",
        "safetensors",
        "PIL",
        "tensorboard",
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({others})); import benchmarks.step"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("size", [(4, 5, 5), (8, 20, 14), (3, 4, 7)])
def test_pooling_by_products_is_adaptive_pooling(size, device):
    maps = torch.randn(2, 2, 8, 10, 10, device=device)
    wanted = torch.nn.functional.adaptive_avg_pool3d(maps, size)
    torch.testing.assert_close(pool_by_products(maps, size), wanted)
