from collections import Counter

import numpy as np
import pytest
import torch

from csj_ray import sample_puzzle
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.jigsaw import degree_at, make_jigsaw
from csj_ray.methods.csj.network.shuffle import cuboid_masks, per_clip, reversed_axes
from csj_ray.methods.csj.puzzle import sample_free_puzzle
from csj_ray.methods.csj.targets import describe
from tests.methods.csj import brute_force

GRIDS = [(16, 28, 28), (4, 4, 4), (5, 9, 10), (14, 15, 31), (1, 3, 7), (2, 11, 56)]


def expected_degree(pieces, degree):
    return min(degree, 1 if pieces < 4 else 3 if pieces < 10 else 4 if pieces < 15 else 5)


@pytest.mark.parametrize("degree", [1, 3, 4, 5])
@pytest.mark.parametrize("grid", GRIDS)
def test_runs_never_fuse_and_two_cover_the_axis(grid, degree):
    rng = np.random.default_rng(0)
    for _ in range(150):
        for pieces, order in zip(grid, sample_puzzle(grid, degree, rng).orders, strict=True):
            assert (np.sort(order) == np.arange(pieces)).all() and order.shape == (2, pieces)
            cuts = [sorted(run[1:] for run in brute_force.runs(row)) for row in order]
            assert cuts[0] == cuts[1]
            lengths = sorted((length for _, length in cuts[0]), reverse=True)
            assert len(lengths) == expected_degree(pieces, degree)
            if len(lengths) > 1:
                assert [brute_force.is_reversed(row) for row in order] == [False, True]
                if pieces == 4:
                    assert lengths == [2, 1, 1]
                else:
                    assert sum(lengths[:2]) >= 0.8 * pieces and lengths[1] > lengths[2]


@pytest.mark.parametrize("degree", [1, 3, 4, 5])
@pytest.mark.parametrize("grid", [(16, 10, 5), (4, 4, 4), (3, 7, 15)])
def test_masks_and_targets_match_brute_force(grid, degree):
    rng = np.random.default_rng(1)
    for _ in range(6):
        puzzle = sample_puzzle(grid, degree, rng)
        batch = {name: torch.from_numpy(value)[None] for name, value in describe(puzzle).items()}
        masks, flips = cuboid_masks(batch)[0], reversed_axes(batch)[0]
        for clip, orders in enumerate(brute_force.eight(puzzle)):
            np.testing.assert_allclose(masks[clip], brute_force.gaussian_masks(orders), atol=1e-6)
            assert flips[clip].tolist() == [brute_force.is_reversed(order) for order in orders]
            inversions = [brute_force.inverted_share(order) for order in orders]
            np.testing.assert_allclose(per_clip(batch["inversions"])[0, clip], inversions, 1e-6)


def test_the_first_cuboid_is_the_largest_continuous_box():
    rng = np.random.default_rng(2)
    for _ in range(4):
        puzzle = sample_puzzle((4, 6, 10), 4, rng)
        batch = {name: torch.from_numpy(value)[None] for name, value in describe(puzzle).items()}
        volume = brute_force.largest_continuous_volume(brute_force.eight(puzzle)[5])
        assert (cuboid_masks(batch)[0, 5, 0] > 0).sum() == volume


@pytest.mark.parametrize(
    ("grid", "degree"), [((16, 28, 4), 3), ((16, 28, 10), 4), ((16, 28, 15), 5)]
)
def test_seams_do_not_give_the_order_away(grid, degree):
    """The best guess for each layout of seams is learned on 20,000 puzzles and tried on as many."""
    rng = np.random.default_rng(3)
    seen, unseen = [Counter() for _ in grid], [Counter() for _ in grid]
    for counts in (seen, unseen):
        for _ in range(20_000):
            for axis, order in zip(counts, sample_puzzle(grid, degree, rng).orders, strict=True):
                seams = order[:, 1:] - order[:, :-1] != 1
                axis.update([(seams[0].tobytes(), 0), (seams[1].tobytes(), 1)])
    for known, asked in zip(seen, unseen, strict=True):
        right = sum(n for (s, label), n in asked.items() if (known[s, 1] > known[s, 0]) == label)
        assert right / asked.total() <= 0.52


def test_free_puzzles_reach_every_order():
    rng = np.random.default_rng(0)
    puzzles = [sample_free_puzzle([True, False, True], rng) for _ in range(200)]
    assert len({tuple(puzzle.orders[0][1]) for puzzle in puzzles}) == 24
    assert {tuple(row) for puzzle in puzzles for row in puzzle.orders[1]} == {(0, 1, 2, 3)}


@pytest.mark.parametrize(("grid", "degree"), [((4, 4), 3), ((0, 4, 4), 3), ((4, 4, 4), 2)])
def test_bad_arguments_are_refused(grid, degree):
    with pytest.raises(ValueError, match="must be"):
        sample_puzzle(grid, degree, np.random.default_rng(0))


def test_the_curriculum_runs_in_thirds():
    assert [degree_at(CsjConfig(), step / 9) for step in range(9)] == [3] * 3 + [4] * 3 + [5] * 3
    assert degree_at(CsjConfig(curriculum=False), 0) == 5


@pytest.mark.parametrize("flat", [0, 1, 2])
def test_a_flat_axis_is_left_alone(flat):
    rng = np.random.default_rng(0)
    clip = rng.integers(0, 256, (16, 32, 32, 3), np.uint8)
    clip = np.broadcast_to(clip.take([0], flat), clip.shape)
    sample = make_jigsaw(clip, CsjConfig(), (16, 8, 8), 0.0, rng)
    assert sample["shuffled"].tolist() == [axis != flat for axis in range(3)]
    assert (sample[f"profile_{'thw'[flat]}"] > 0).all()
    assert not np.allclose(sample["jitter"], sample["raw_jitter"])
    assert make_jigsaw(clip, CsjConfig(flat_threshold=0), (16, 8, 8), 0.0, rng)["shuffled"].all()
