"""`match` and `contrast`, which are not the paper's."""

import math

import numpy as np
import pytest
import torch

from csj_ray import sample_puzzle
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.evaluation.inputs import open_video
from csj_ray.methods.csj.config import ContrastConfig, CsjConfig
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.methods.csj.network.contrast import keep_motion
from csj_ray.methods.csj.network.matching import Matcher, agreement, match_loss
from csj_ray.methods.csj.network.shuffle import arrange_space, arrange_time
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.methods.csj.targets import describe
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.batches import collate
from csj_ray.sampling.stream import Draw
from csj_ray.storage import Location
from csj_ray.training.contrast import contrast_loss, nearby_clips
from csj_ray.video import span_of
from tests.methods.csj import brute_force
from tests.sites import Site


def tensors(samples):
    return {name: torch.from_numpy(array) for name, array in collate(samples).items()}


def test_contrast_equals_a_loop():
    embedded = torch.randn(6, 4, dtype=torch.float64, generator=torch.manual_seed(0))
    unit, slow = embedded / embedded.norm(dim=1, keepdim=True), 0
    for i in range(6):
        scores = {j: math.exp(unit[i] @ unit[j] / 0.2) for j in range(6) if j != i}
        slow -= math.log(scores[(i + 3) % 6] / sum(scores.values())) / 6
    assert contrast_loss(embedded, 0.2).item() == pytest.approx(slow)


def test_a_motion_only_clip_forgets_its_scene():
    clips, scene = torch.randn(2, 4, 3, 3, 3), torch.randn(2, 1, 3, 3, 3)
    chosen = torch.tensor([True, False])
    torch.testing.assert_close(keep_motion(clips + scene, chosen)[0], keep_motion(clips, chosen)[0])
    torch.testing.assert_close(keep_motion(clips, chosen)[0].diff(dim=0), 2 * clips[0].diff(dim=0))
    assert torch.equal(keep_motion(clips, chosen)[1], clips[1])


def test_features_that_move_with_their_pieces_are_matched_and_give_the_order():
    torch.manual_seed(0)
    puzzles = [sample_puzzle((8, 6, 6), 3, np.random.default_rng(seed)) for seed in (0, 1)]
    batch = tensors([describe(puzzle) for puzzle in puzzles])
    batch["clip"] = torch.empty(2, 8, 48, 48, 3)  # a cell is a piece
    raw = torch.randn(2, 8, 6, 6, 30)
    arranged = torch.cat([arrange_space(part, batch) for part in raw.split(3, -1)], -1)
    matcher = Matcher(30)
    torch.nn.init.eye_(matcher.project.weight)
    torch.nn.init.zeros_(matcher.project.bias)
    matches = matcher(arranged.flatten(3, 4), raw.flatten(2, 3))
    wrong = matches._replace(cells=matches.cells.flip(1))
    assert match_loss(matches, batch, 8).max() < 0.5 < 3 < match_loss(wrong, batch, 8).min()

    found = agreement(matches, arrange_time(batch, 8)).detach()
    for puzzle, clips in zip(puzzles, found, strict=True):
        for orders, ours in zip(brute_force.eight(puzzle), clips, strict=True):
            places = [np.linspace(-1.6, 1.6, len(order)) for order in orders]
            slow = [np.mean(at * at[order]) for at, order in zip(places, orders, strict=True)]
            np.testing.assert_allclose(ours, slow, atol=0.1)


@pytest.mark.parametrize("frame_stages", [0, 2])
@pytest.mark.parametrize(
    "tasks", [("cspc", "match", "contrast"), ("clsc", "match"), ("lccd", "contrast")]
)
def test_they_use_all_weights_and_leave_the_papers_losses_alone(tasks, frame_stages):
    clip, config, rng = ClipConfig(8, size=40), CsjConfig(tasks), np.random.default_rng(0)
    clips = rng.integers(0, 256, (5, 8, 40, 40, 3), np.uint8)
    batch = tensors([make_jigsaw(frames, config, (8, 10, 10), 0, rng) for frames in clips])
    batch |= {"second": batch["clip"].flip(1), "second_jitter": batch["jitter"]}
    batch["motion_only"] = torch.arange(5) % 2 == 0
    task = CsjTask(R2D3D(ModelConfig(10, 4, frame_stages=frame_stages)), config, clip).eval()
    loss, measures = task(batch)
    loss.backward()
    assert all(weight.grad is not None for weight in task.parameters())

    plain = CsjTask(task.backbone, CsjConfig(tasks[:1]), clip).eval()
    plain.load_state_dict(
        {k: v for k, v in task.state_dict().items() if k != "log_sigma"}, strict=False
    )
    puzzles = {name: tensor[: 2 if "contrast" in tasks else 5] for name, tensor in batch.items()}
    torch.testing.assert_close(measures[f"loss/{tasks[0]}"], plain(puzzles)[1][f"loss/{tasks[0]}"])


def test_only_the_contrast_loss_is_weighted():
    outputs = {"contrast": torch.randn(4, 3), "cspc": torch.randn(2, 8, 8)}
    config = CsjConfig(("cspc", "contrast"), adaptive_weights=False)
    config.contrast.weight = 7
    task = CsjTask(R2D3D(ModelConfig(10, 4)), config, ClipConfig())
    loss, parts = task.objective(outputs, {"shuffled": torch.ones(2, 3, dtype=torch.bool)})
    torch.testing.assert_close(loss, parts["loss/cspc"] + 7 * parts["loss/contrast"])


def test_nearby_clips_of_a_recording_are_not_negatives():
    embedded = torch.randn(8, 4, dtype=torch.float64, generator=torch.manual_seed(0))
    files, moments = [7, 7, 7, 8], [[0.0, 0.9], [1.5, 2.0], [9.0, 9.5], [0.0, 0.1]]
    nearby = nearby_clips(torch.tensor(files), torch.tensor(moments))
    unit, slow = embedded / embedded.norm(dim=1, keepdim=True), 0
    for i in range(8):
        others = [j for j in range(8) if j != i and {i, j} != {1, 4}]  # at 1.5 and at 0.9
        scores = {j: math.exp(unit[i] @ unit[j] / 0.2) for j in others}
        slow -= math.log(scores[(i + 4) % 8] / sum(scores.values())) / 8
    assert contrast_loss(embedded, 0.2, nearby).item() == pytest.approx(slow)


@pytest.mark.parametrize("nearby", [None, 1.0])
def test_the_second_clip_of_a_recording_is_nearby(tmp_path, nearby):
    site, clip = Site(Location.of(tmp_path)), ClipConfig(4, 1, 16, 16)
    site.recordings("a.mp4", seconds=8)  # a frame's brightness is its number
    video = span_of(open_video(site.folder / "a.mp4"), 2, 8)
    config = CsjConfig(("cspc", "contrast"), contrast=ContrastConfig(nearby=nearby))
    draws = [Draw(video, 0, 0, step, 0, 0, of_recordings=True) for step in range(30)]
    batch = tensors([jigsaw_sample(clip, config, draw) for draw in draws])
    shown = torch.stack([batch[name][:, 0].float().mean((1, 2, 3)) for name in ("clip", "second")])
    torch.testing.assert_close(batch["moments"].T * (nearby or 10), shown / 30, atol=0.15, rtol=0)
    assert ((shown[0] - shown[1]).abs().max() <= 34) == bool(nearby)
    task = CsjTask(R2D3D(ModelConfig(10, 4)), config, clip)
    assert (task(batch)[1]["loss/contrast"] == 0) == (not nearby)  # it has no negatives left
    assert "moments" not in jigsaw_sample(clip, CsjConfig(config.tasks), Draw(video, 0, 0, 0, 0, 0))
