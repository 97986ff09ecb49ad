"""Temporal stages on a frozen image model."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from csj_ray.config.network import ClipConfig
from csj_ray.evaluation.sources import read_weights
from csj_ray.methods.temporal.config import TemporalConfig
from csj_ray.methods.temporal.sample import CachedMaps, maps_sample
from csj_ray.methods.temporal.task import _contrast, _cropped
from csj_ray.models.motion import MotionStages
from csj_ray.models.published.temporal import TemporalModel
from csj_ray.sampling.stream import Draw
from tests.published import tiny_model


@pytest.mark.parametrize("family", ["dinov2_with_registers", "clip_vision_model", "resnet"])
def test_it_starts_as_the_mean_over_frames(family, tmp_path):
    tiny_model(tmp_path, family)
    image, clips = read_weights(tmp_path).backbone().eval(), torch.randn(2, 4, 32, 32, 3)
    features = TemporalModel.on(image, None, 4).eval()(clips)
    torch.testing.assert_close(features, F.pad(image(clips), (0, 16)))


def test_playing_backwards_turns_the_sign_of_half_of_the_features():
    torch.manual_seed(0)
    stages, maps = MotionStages(4), torch.randn(3, 6, 12, 12, 8)
    stages(maps)  # for BatchNorm's statistics
    even, odd = stages.eval()(maps).chunk(2, 1)
    assert odd.abs().mean() > 1e-4
    torch.testing.assert_close(stages(maps.flip(1)), torch.cat([even, -odd], 1))


def test_still_clips_are_all_alike_whatever_they_show():
    stills = torch.randn(2, 1, 12, 12, 8).expand(-1, 6, -1, -1, -1)
    one, other = MotionStages(4).eval()(stills)
    torch.testing.assert_close(one, other, atol=1e-4, rtol=0)


def test_the_contrastive_loss_against_a_slow_one():
    torch.manual_seed(0)
    even, odd = torch.randn(2, 6, 3)
    clips, backwards = torch.cat([even, odd], 1), torch.cat([even, -odd], 1)
    losses = []
    for row, clip in enumerate(clips):
        others = [*clips[:row], *clips[row + 1 :], *backwards]
        scores = [(torch.cosine_similarity(clip, other, 0) / 0.3).exp() for other in others]
        partner = clips[row + 1 if row % 2 == 0 else row - 1]
        losses.append(sum(scores).log() - torch.cosine_similarity(clip, partner, 0) / 0.3)
    torch.testing.assert_close(_contrast(even, odd, {}, 0.3), torch.stack(losses).mean())


def test_each_clip_has_its_own_crop_and_mirror():
    maps, corners = torch.randn(2, 3, 12, 12, 4), torch.tensor([[0.0, 0.99], [0.5, 0.0]])
    first, second = _cropped(maps, corners, torch.tensor([False, True]))
    assert torch.equal(first, maps[0, :, :10, 2:])
    assert torch.equal(second, maps[1, :, 1:11, :10].flip(2))


@pytest.mark.parametrize(("clips", "is_the_same"), [(2, True), (20, False)])
def test_in_a_long_recording_the_second_clip_is_nearby(clips, is_the_same, toy):
    (video,) = toy.videos("train").videos([0])
    video = replace(video, info=replace(video.info, frames=3000, stamps=b""))
    numbers = SimpleNamespace(read=lambda video, frames: frames)  # a map is its frame's number
    draw = Draw(video, -1, 0, 0, 0, 0.0)._replace(of_recordings=True)
    sample = maps_sample(ClipConfig(4, 4), CachedMaps(TemporalConfig(clips=clips), numbers), draw)
    assert np.array_equal(*sample["maps"]) == is_the_same and np.ptp(sample["moments"]) <= 1
