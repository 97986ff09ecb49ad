import colorsys
from collections import Counter

import numpy as np
import pytest
import torch

from csj_ray.config.network import ClipConfig, JitterConfig
from csj_ray.config.training import Schedule
from csj_ray.models.backbone import Backbone
from csj_ray.sampling.clips import covering_windows, even_windows, frame_spec, random_clip
from csj_ray.sampling.colour import draw_jitter
from csj_ray.sampling.normaliser import Normaliser
from csj_ray.sampling.plan import Plan
from csj_ray.storage import Location
from csj_ray.video import Video, VideoInfo, load_frames


def test_an_epoch_draws_each_video_equally_often():
    plan = Plan(0, 10, Schedule(epochs=2, clips_per_video=3, batch=4, micro_batch=1))
    rows = [plan.row(step, slot) for step in range(plan.steps) for slot in range(4)]
    assert Counter(rows[:30]) == dict.fromkeys(range(10), 3) and len(rows) == 60
    assert rows[:10] != rows[10:20]


@pytest.mark.parametrize("world", [2, 3, 6])
def test_workers_share_out_the_same_batch_and_dropout(world):
    plan = Plan(0, 10, Schedule(batch=12, micro_batch=2))
    assert [slot for rank in range(world) for slot in plan.slots(rank, world)] == list(range(12))
    seeds = [seed for rank in range(world) for seed in plan.dropout_seeds(7, rank, world)]
    assert seeds == plan.dropout_seeds(7, 0, 1) and len(set(seeds)) == 6


def test_a_clip_has_one_crop_and_one_flip(toy):
    clip, video = ClipConfig(4, 3, 32, 36), toy.videos("train").videos([0])[0]
    frames = load_frames(video, frame_spec(clip), range(48))
    flips = set()
    for seed in range(6):
        drawn = random_clip(video, clip, np.random.default_rng(seed))
        (flip,) = [
            way
            for start in range(48 - 9)
            for top in range(5)
            for left in range(17)
            for way in (1, -1)
            if np.array_equal(
                frames[start : start + 10 : 3, top : top + 32, left : left + 32][:, :, ::way], drawn
            )
        ]
        flips.add(flip)
    assert flips == {1, -1}


@pytest.mark.parametrize("frames", [1, 30, 61, 64, 65, 100, 301])
def test_windows_cover_the_whole_video(frames):
    clip, video = ClipConfig(), Video(Location("/v"), VideoInfo(frames, 30, 64, 48, ""))
    for windows in (covering_windows(video, clip), even_windows(video, clip, 10)):
        assert windows[0, 0] == 0 and windows[-1, -1] >= frames - clip.stride
        assert windows.max() < max(frames, 61) and (np.diff(windows) == 4).all()
    assert (np.diff(covering_windows(video, clip)[:, 0]) <= 32).all()


def jittered(config, frames, seed=0):
    matrices = torch.from_numpy(draw_jitter(config, len(frames), np.random.default_rng(seed)))
    normalised = Normaliser(Backbone.mean, Backbone.std)(torch.from_numpy(frames), matrices).numpy()
    return (normalised * Backbone.std + Backbone.mean) * 255


def test_jitter_matches_brightness_contrast_and_saturation_done_in_turn():
    frames = np.random.default_rng(0).integers(70, 130, (3, 5, 7, 3), np.uint8)
    factors = 1 + np.random.default_rng(1).uniform(-1, 1, (4, 3)) * 0.3
    for index, ours in enumerate(jittered(JitterConfig(0.3, 0.3, 0.3, 0), frames, seed=1)):
        brightness, contrast, saturation, _ = factors[:, index]
        slow = frames[index] * brightness
        slow = contrast * slow + (1 - contrast) * (slow @ [0.299, 0.587, 0.114]).mean()
        slow = saturation * slow + (1 - saturation) * (slow @ [0.299, 0.587, 0.114])[..., None]
        np.testing.assert_allclose(ours, slow, atol=0.01)


def test_hue_turns_colours_and_leaves_grey():
    frames = np.tile(np.array([[[150, 100, 100], [90, 90, 90]]], np.uint8), (200, 1, 1, 1))
    turned = jittered(JitterConfig(0, 0, 0, 0.25), frames)[:, 0]
    hues = [(colorsys.rgb_to_hsv(*colour)[0] + 0.5) % 1 - 0.5 for colour in turned[:, 0]]
    assert -0.33 < min(hues) < -0.17 and 0.17 < max(hues) < 0.33
    np.testing.assert_allclose(turned[:, 1], 90, atol=0.01)


def test_jitter_by_clip_and_by_chance():
    rng = np.random.default_rng(0)
    draws = [
        draw_jitter(JitterConfig(probability=0.3, per_frame=False), 4, rng) for _ in range(500)
    ]
    assert all((draw == draw[0]).all() for draw in draws)
    assert 120 < sum(not np.allclose(draw[0], np.eye(4, 3), atol=1e-6) for draw in draws) < 180
