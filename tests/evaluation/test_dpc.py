"""Files in the form of DPC's and MemDPC's, whose every convolution is 3D, at a small width."""

from fractions import Fraction

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from csj_ray import load_encoder
from csj_ray.config.training import Schedule
from csj_ray.errors import UserError
from csj_ray.evaluation.inputs import centre_clips, open_video

WIDTHS = (4, 8, 16, 16)
BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}


def their_tensors(depth, statistics):
    torch.manual_seed(0)
    state = {}

    def add(conv, norm, outputs, inputs, *kernel):
        state[f"{conv}.weight"] = (
            torch.randn(outputs, inputs, *kernel) / (inputs * np.prod(kernel)) ** 0.5
        )
        for name in ("weight", "bias", *["running_mean", "running_var"] * statistics):
            state[f"{norm}.{name}"] = torch.rand(outputs) + (
                0.5 if name in ("weight", "running_var") else -0.5
            )
        if statistics:
            state[f"{norm}.num_batches_tracked"] = torch.tensor(9)

    add("conv1", "bn1", inputs := WIDTHS[0], 3, 1, 7, 7)
    for stage, (width, blocks) in enumerate(zip(WIDTHS, BLOCKS[depth], strict=True), 1):
        for block in range(blocks):
            at, kernel = f"layer{stage}.{block}", (1 if stage < 3 else 3, 3, 3)
            add(f"{at}.conv1", f"{at}.bn1", width, inputs, *kernel)
            add(f"{at}.conv2", f"{at}.bn2", width, width, *kernel)
            if stage > 1 and block == 0:
                add(f"{at}.downsample.0", f"{at}.downsample.1", width, inputs, 1, 1, 1)
            inputs = width
    return state


def their_features(state, depth, pixels):
    def layer(x, conv, norm, stride=1):
        weight = state[f"{conv}.weight"]
        x = F.conv3d(x, weight, None, stride, [side // 2 for side in weight.shape[2:]])
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(state[f"{norm}.{part}"] for part in parts))

    x = layer(pixels.permute(0, 4, 1, 2, 3), "conv1", "bn1", (1, 2, 2)).relu()
    x = F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))
    for stage, blocks in enumerate(BLOCKS[depth], 1):
        for block in range(blocks):
            at, shrinks = f"layer{stage}.{block}", stage > 1 and block == 0
            stride = (1 if stage == 2 else 2, 2, 2) if shrinks else 1
            inner = layer(x, f"{at}.conv1", f"{at}.bn1", stride).relu()
            x = layer(x, f"{at}.downsample.0", f"{at}.downsample.1", stride) if shrinks else x
            x = x + layer(inner, f"{at}.conv2", f"{at}.bn2")
            x = x if (stage, block) == (4, blocks - 1) else x.relu()
    return x.mean((2, 3, 4))


def save(path, state, prefix="module.", best=np.float64(0.6)):  # noqa: B008
    """In torch's old format, with the name that NumPy 1 gave its scalars."""
    tensors = {f"{prefix}backbone.{name}": tensor for name, tensor in state.items()}
    tensors[f"{prefix}network_pred.0.weight"] = torch.ones(16, 16, 1, 1)
    optimizer = {"state": {140: {"step": 3, "exp_avg": torch.ones(2)}}, "param_groups": []}
    whole = {"epoch": 2, "state_dict": tensors, "best_acc": best, "optimizer": optimizer}
    torch.save(whole, path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    return path


@pytest.mark.parametrize(("depth", "prefix"), [(18, "module."), (34, "")])
def test_memdpc_gives_the_features_of_its_own_network(tmp_path, depth, prefix):
    state = their_tensors(depth, statistics=True)
    encoder = load_encoder(save(tmp_path / "m.pth.tar", state, prefix))
    clips = torch.randint(256, (2, 5, 40, 40, 3), dtype=torch.uint8)
    wanted = their_features(state, depth, encoder.normalise(clips))
    torch.testing.assert_close(encoder(clips), wanted, rtol=1e-4, atol=1e-4)


def test_dpc_is_refused_until_it_is_calibrated(tmp_path, videos, video, csj, monkeypatch):
    monkeypatch.setattr(
        "csj_ray.evaluation.calibration.SCHEDULE", Schedule(max_steps=2, batch=16, micro_batch=16)
    )
    file = save(tmp_path / "dpc.pth.tar", their_tensors(18, statistics=False))
    with pytest.raises(UserError, match="--calibrate"):
        load_encoder(file)
    assert "--calibrate" in csj("export", file, "-o", tmp_path / "e", code=2).err
    assert "--calibrate" in csj("embed", file, videos, "-o", tmp_path / "e", code=2).err

    csj("export", file, "--calibrate", videos, "-o", tmp_path / "e")
    encoder = load_encoder(tmp_path / "e")
    frames = torch.from_numpy(centre_clips(open_video(video), encoder.clip, 1)[0])
    stem = encoder.backbone.conv1(encoder.normalise(frames).permute(0, 3, 1, 2))
    torch.testing.assert_close(
        encoder.backbone.bn1.running_var, stem.var((0, 2, 3)), rtol=0.3, atol=0
    )


def test_a_missing_statistic_is_named(tmp_path):
    state = their_tensors(18, statistics=True)
    del state["layer3.1.bn2.running_var"]
    with pytest.raises(UserError, match=r"'backbone.layer3.1.bn2.running_var' is missing"):
        load_encoder(save(tmp_path / "m.pth.tar", state))


def test_other_objects_are_not_unpickled(tmp_path):
    file = save(tmp_path / "m.pth.tar", their_tensors(18, statistics=True), best=Fraction(1, 2))
    with pytest.raises(UserError, match="only tensors and plain values"):
        load_encoder(file)
