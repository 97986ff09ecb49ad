import shutil
from dataclasses import replace

import numpy as np
import pytest

from csj_ray.config.network import ClipConfig
from csj_ray.methods.csj import puzzles_node as puzzles
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.sampling.stream import Draw
from tests.running import PRETRAIN, run

WORDS = ["small_plus", *PRETRAIN[1:], "train.max_steps=2", "only=puzzles"]


@pytest.mark.parametrize("split", ["test", "validation"])
def test_it_scores_the_hardest_puzzles_of_unseen_videos(split, toy, tmp_path, monkeypatch):
    seen = []

    def watched(clip, config, draw):
        seen.append(draw.video.file.name)
        assert not config.curriculum
        return jigsaw_sample(clip, config, draw)

    monkeypatch.setattr(puzzles, "jigsaw_sample", watched)
    results = run(tmp_path, *WORDS, f"evaluate_on={split}")
    unseen = toy.videos("test") if split == "test" else toy.videos("train").hold_out(0.2)[1]
    assert set(seen) == {name.rpartition("/")[2] for name in unseen.names.to_pylist()}
    metrics = results["puzzles"]["metrics"]
    assert metrics["clips"] == len(seen)
    assert all(30 < metrics[f"cspc/accuracy_{axis}"] < 70 for axis in "thw")  # barely trained
    assert {"loss/match", "loss/contrast"} <= results["pretrain"]["metrics"].keys()


def test_it_says_when_the_heads_are_gone(tmp_path):
    folder = run(tmp_path, *WORDS[:-1], "only=pretrain")["pretrain"]["folder"]
    shutil.rmtree(tmp_path / folder / "checkpoints")
    assert "its final checkpoint" in run(tmp_path, *WORDS, code=1)["puzzles"]["error"]


def test_a_still_clip_is_shuffled_in_time_only_with_the_flat_rule_off(toy):
    draw = Draw(toy.videos("train").videos([0])[0], 0, 0, 0, 0, 0)
    clip, config = ClipConfig(8, 2, 32, 36), CsjConfig(still=True)
    assert not jigsaw_sample(clip, config, draw)["shuffled"][0]
    sample = jigsaw_sample(clip, replace(config, flat_threshold=0), draw)
    assert sample["shuffled"][0] and np.ptp(sample["clip"], axis=0).max() == 0
    assert np.ptp(sample["jitter"], axis=0).max() > 0
