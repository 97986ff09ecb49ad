"""Each loss against a formula written with loops."""

import math
from itertools import permutations

import numpy as np
import pytest
import torch

from csj_ray import sample_puzzle
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.methods.csj.config import CcmrConfig, CsjConfig, LccdConfig
from csj_ray.methods.csj.network import losses
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.methods.csj.puzzle import sample_free_puzzle
from csj_ray.methods.csj.targets import describe
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.batches import collate
from tests.methods.csj import brute_force

GRID = (5, 10, 4)
RNG = np.random.default_rng(0)
PUZZLES = [sample_puzzle(GRID, degrees, RNG) for degrees in (4, (1, 3, 3), (3, 1, 1), 1)]
CLIPS = [brute_force.eight(puzzle) for puzzle in PUZZLES]


def as_batch(puzzles, direct=False):
    return {
        k: torch.from_numpy(v) for k, v in collate([describe(p, direct) for p in puzzles]).items()
    }


BATCH = as_batch(PUZZLES)


def noise(*shape):
    return torch.randn(len(PUZZLES), *shape, dtype=torch.float64, generator=torch.manual_seed(0))


def surprise(logits, label):
    return -math.log(math.exp(logits[label]) / sum(map(math.exp, logits.tolist())))


def assert_means(ours, formula, clips=CLIPS):
    slow = [
        np.mean([formula(b, k, orders) for k, orders in enumerate(eight)])
        for b, eight in enumerate(clips)
    ]
    np.testing.assert_allclose(ours, slow, rtol=1e-5)


@pytest.mark.parametrize(
    ("mask", "loss"),
    [("gaussian", "mse"), ("gaussian", "l1"), ("binary", "mse"), ("binary", "cross_entropy")],
)
def test_lccd(mask, loss):
    predicted = noise(8, 2, *GRID)

    def formula(b, k, orders):
        truth, guess = brute_force.gaussian_masks(orders), predicted[b, k].numpy()
        truth = np.ceil(truth) if mask == "binary" else truth
        if loss == "cross_entropy":
            inside = 1 / (1 + np.exp(-guess))
            return -np.log(np.where(truth, inside, 1 - inside)).mean()
        return (np.abs(truth - guess) ** (2 if loss == "mse" else 1)).mean()

    assert_means(losses.lccd(predicted, BATCH, LccdConfig(mask, loss)), formula)


@pytest.mark.parametrize("classes", [2, 4, 8])
def test_cspc(classes):
    logits = noise(8, classes)

    def formula(b, k, orders):
        t, h, w = map(brute_force.is_reversed, orders)
        label = {2: int(t or h or w), 4: 2 * t + (h or w), 8: 4 * t + 2 * h + w}[classes]
        return surprise(logits[b, k], label)

    assert_means(losses.cspc(logits, BATCH), formula)


def test_cspc_accuracy_counts_only_shuffled_axes():
    logits = torch.eye(8)[[0, 1, 2, 3, 0, 1, 2, 3]].expand(4, 8, 8)  # never sees time reversed
    ratios = losses.cspc_accuracy(logits[:2], as_batch(PUZZLES[:2]))
    assert {name: float(total / count) for name, (total, count) in ratios.items()} == {
        "cspc/accuracy": 75,
        "cspc/accuracy_t": 50,
        "cspc/accuracy_h": 100,
        "cspc/accuracy_w": 100,
    }


@pytest.mark.parametrize("temperature", [1, 0.07])
def test_clsc_leaves_out_copies_of_the_positive(temperature):
    embedded = noise(9, 6)
    unit = embedded.numpy() / np.linalg.norm(embedded, axis=-1, keepdims=True)
    slow = []
    for b, eight in enumerate(CLIPS):
        scores = [math.exp(unit[b, 8] @ unit[b, k] / temperature) for k in range(8)]
        others = [
            s
            for s, orders in zip(scores, eight, strict=True)
            if any(map(brute_force.is_reversed, orders))
        ]
        slow.append(-math.log(scores[0] / (scores[0] + sum(others))))
    np.testing.assert_allclose(
        losses.clsc(embedded[:, 8], embedded[:, :8], BATCH, temperature), slow, atol=1e-9
    )


@pytest.mark.parametrize(("measures", "width"), [("ld", 1), ("hd", 3), ("both", 4)])
def test_ccmr(measures, width):
    predicted = noise(8, width)

    def formula(b, k, orders):
        ld = [np.count_nonzero(brute_force.gaussian_masks(orders)) / math.prod(GRID)]
        hd = [brute_force.inverted_share(order) for order in orders]
        return np.mean(
            (predicted[b, k].numpy() - {"ld": ld, "hd": hd, "both": ld + hd}[measures]) ** 2
        )

    assert_means(losses.ccmr(predicted, BATCH, CcmrConfig(measures)), formula)


def test_direct():
    puzzles = [sample_free_puzzle([True, index > 0, True], RNG) for index in range(4)]
    logits, known = noise(8, 24**3), sorted(permutations(range(4)))

    def formula(b, k, orders):
        t, h, w = (known.index(tuple(order)) for order in orders)
        return surprise(logits[b, k], 576 * t + 24 * h + w)

    assert_means(
        losses.direct(logits, as_batch(puzzles, True)), formula, map(brute_force.eight, puzzles)
    )


@pytest.mark.parametrize("adaptive", [True, False])
def test_weighting_follows_equation_7_and_a_flat_clip_adds_nothing(adaptive):
    config = CsjConfig(adaptive_weights=adaptive)
    task = CsjTask(R2D3D(ModelConfig(10, 2)), config, ClipConfig()).double()
    outputs = {
        "lccd": noise(8, 2, *GRID),
        "cspc": noise(8, 8),
        "clsc": noise(9, 6),
        "ccmr": noise(8, 4),
    }
    sigma = dict(zip(task.tasks, [0.5, 2.0, 1.5, 0.8], strict=True))
    task.log_sigma.data = torch.tensor(list(sigma.values()), dtype=torch.float64).log()
    lccd = losses.lccd(outputs["lccd"], BATCH, config.lccd)
    cspc = losses.cspc(outputs["cspc"], BATCH)
    clsc = losses.clsc(outputs["clsc"][:, 8], outputs["clsc"][:, :8], BATCH, 0.07)
    ccmr = losses.ccmr(outputs["ccmr"], BATCH, config.ccmr)
    each = lccd + cspc + clsc + ccmr
    if adaptive:
        each = lccd / (2 * sigma["lccd"] ** 2) + cspc / sigma["cspc"] ** 2
        each += clsc / sigma["clsc"] ** 2 + ccmr / (2 * sigma["ccmr"] ** 2)
        each += sum(map(math.log, sigma.values()))
    assert task.objective(outputs, BATCH)[0].item() == pytest.approx(each[:3].sum().item() / 4)
    undecayed = [
        group["params"] for group in task.parameter_groups() if group.get("weight_decay") == 0
    ]
    assert undecayed == ([[task.log_sigma]] if adaptive else [])
