"""The losses, the mining and the scores, each beside a slow and separate calculation."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.ssfa import OncePerMember, random_batch
from csj_ray.methods.ssfa.completion import complete, draw_pool
from csj_ray.methods.ssfa.config import CompletionConfig, LossConfig, MiningConfig, SsfaConfig
from csj_ray.methods.ssfa.losses import slowness, steadiness
from csj_ray.methods.ssfa.mining import mine
from csj_ray.methods.ssfa.neighbours import class_closeness, voted_classes
from csj_ray.methods.ssfa.task import SsfaTask
from csj_ray.models.image_networks import NorbNetwork, SmallCnn, normalised

SMALL = SsfaConfig(batch=2, mining=MiningConfig(pairs=2, triplets=3, negatives_per_triplet=2))
METHODS = {
    "unreg": LossConfig(weight=0),
    "sfa1": LossConfig(steadiness=0, distance="l1", pair_margin=8),
    "sfa2": LossConfig(steadiness=0, pair_margin=1.5),
    "ssfa": LossConfig(weight=3, steadiness=0.1, triplet_margin=2.5),
    "no margin": LossConfig(triplet_margin=0),
    "unsupervised": LossConfig(supervised=False, steadiness=0.5),
}


def task_and_batch(loss, network=NorbNetwork):
    torch.manual_seed(0)
    config = replace(SMALL, loss=loss)
    batch = {name: torch.from_numpy(array) for name, array in random_batch(config).items()}
    return SsfaTask(network(3, 32), 10, config), batch


def slow_loss(task, batch):
    loss, mining = task.config.loss, task.config.mining

    def z(image):
        pixels = image.numpy().astype(float)
        plain = torch.tensor((pixels - pixels.mean()) / pixels.std()).permute(2, 0, 1)
        return task.network(plain[None].float())[0].detach()

    def contrast(a, b, is_positive, margin):
        gaps = [abs(x - y) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
        d = sum(gaps) if loss.distance == "l1" else math.sqrt(sum(gap**2 for gap in gaps))
        return d if is_positive else max(margin - d, 0)

    softmax, r2, r3 = [], [], []
    for row, frames in enumerate(batch["frames"]):
        f = [z(frame) for frame in frames]
        for n, (a, b) in enumerate(batch["pairs"][row]):
            r2.append(contrast(f[a], f[b], n < mining.pairs, loss.pair_margin))
        for n, (a, b, c) in enumerate(batch["triplets"][row]):
            r3.append(contrast(f[a] - f[b], f[b] - f[c], n < mining.triplets, loss.triplet_margin))
        for still, label in zip(batch["stills"][row], batch["labels"][row], strict=True):
            if loss.supervised:
                odds = [math.exp(logit) for logit in task.head(z(still)).tolist()]
                softmax.append(-math.log(odds[label] / sum(odds)))
    video = np.mean(r2) + loss.steadiness * np.mean(r3)
    return np.mean(softmax) + loss.weight * video if loss.supervised else video


@pytest.mark.parametrize("method", METHODS)
def test_the_loss_equals_the_formula(method):
    task, batch = task_and_batch(METHODS[method])
    task.network.linear.weight.data *= 0.3  # so that negatives fall on both sides of the margins
    assert task(batch)[0].item() == pytest.approx(slow_loss(task, batch), rel=1e-5)


def test_encoding_each_frame_once_gives_the_gradients_of_encoding_each_member():
    task, batch = task_and_batch(METHODS["ssfa"], SmallCnn)
    plain = OncePerMember(task.network, 10, task.config)
    plain.head = task.head
    ours, theirs = (torch.autograd.grad(t(batch)[0], list(t.parameters())) for t in (task, plain))
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("distance", ["l1", "l2"])
@pytest.mark.parametrize(("loss", "members"), [(slowness, 2), (steadiness, 3)])
def test_gradients_are_finite_at_distance_zero(loss, members, distance):
    features = torch.ones(2, 4, members, 5, requires_grad=True)
    value = loss(features, 1, 2.0, distance)
    value.backward()
    assert value.item() == 1.5 and features.grad.isfinite().all()


def test_a_blank_image_is_finite_and_others_are_standard():
    pixels = torch.randint(256, (3, 8, 8, 3), dtype=torch.uint8)
    pixels[0] = 77
    images = normalised(pixels)
    assert not images[0].any() and images.mean((1, 2, 3)).abs().max() < 1e-5
    assert images[1:].std((1, 2, 3), correction=0).tolist() == pytest.approx([1, 1])


def test_the_networks_have_their_sizes_and_xavier_weights():
    cnn, norb = SmallCnn(3, 32), NorbNetwork(1, 96)
    assert sum(p.numel() for p in cnn.parameters()) == 2432 + 25632 + 51264 + 65600
    assert norb(torch.zeros(2, 1, 96, 96)).shape == (2, 25)
    assert cnn.conv3.weight.var().item() == pytest.approx(2 / (25 * (32 + 64)), rel=0.05)
    assert not cnn.conv3.bias.any()
    for size in (8, 13, 30, 47):
        assert SmallCnn(1, size)(torch.zeros(1, 1, size, size)).shape == (1, 64)


def test_the_optimiser_is_nesterov_sgd():
    task, _ = task_and_batch(METHODS["ssfa"])
    optimizer, weight = task.optimizer(SMALL), task.head.bias
    expected, velocity = 0.0, 0.0
    for gradient in (1.0, -3.0, 0.5):
        weight.grad = torch.full_like(weight, gradient)
        optimizer.step()
        gradient += SMALL.weight_decay * expected
        velocity = SMALL.momentum * velocity + gradient
        expected -= SMALL.lr * (gradient + SMALL.momentum * velocity)
    assert weight[0].item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("window", [1, 2, 3, 5, 20])
@pytest.mark.parametrize("run", [3, 4])
def test_mined_tuples_obey_their_rules(window, run):
    config, rng = MiningConfig(window, run), np.random.default_rng(0)
    for length in (config.shortest, config.shortest + 7, config.shortest + 60):
        seen, spacings = set(), set()
        for _ in range(150):
            frames, pairs, triplets = mine(length, config, rng)
            assert list(frames) == sorted(set(frames)) and set(frames) <= set(range(length))
            assert pairs.shape == (16, 2) and triplets.shape == (8, 3)
            for n, (a, b) in enumerate(frames[pairs]):
                assert 0 < b - a <= window if n < 4 else b - a > window
            for n, (a, b, c) in enumerate(frames[triplets]):
                if n < 4:
                    assert 0 < b - a == c - b and c - a <= max(window, 2)
                    spacings.add(b - a)
                else:
                    assert 0 < b - a <= window and c - b >= 2 * window
            seen |= set(frames)
        assert {0, length - 1} <= seen
    assert spacings == set(range(1, max(window // 2, 1) + 1))


LENGTHS = np.array([30, 2, 12, 1, 50, 25])


def places(pool):
    """Each candidate's video and frame."""
    return np.array([(video, f) for video, frames in enumerate(pool.frames) for f in frames])


def test_the_pool_is_the_appendixs():
    pool = draw_pool(LENGTHS, 3, CompletionConfig(queries=6, per_video=5, candidates=1))
    videos, frames = places(pool)[pool.queries].transpose(2, 0, 1)
    assert len(frames) == 6 and (videos == videos[:, :1]).all()
    assert all(0 < b - a == c - b <= 3 for a, b, c in frames)
    asked = Counter(places(pool)[np.unique(pool.queries), 0])
    expected = [min(asked[v] + 5, n) if v in asked else 0 for v, n in enumerate(LENGTHS)]
    assert list(map(len, pool.frames)) == expected
    assert len(places(draw_pool(LENGTHS, 3, CompletionConfig(6, 5, 60)))) == 60
    assert len(places(draw_pool(LENGTHS, 3, CompletionConfig(6, 5, None)))) == LENGTHS.sum()


def test_features_that_move_in_straight_lines_get_the_best_completion_score():
    pool = draw_pool(LENGTHS, 3, CompletionConfig(queries=200))
    video, time = torch.tensor(places(pool)).T
    start, speed = torch.randn(2, len(LENGTHS), 8, generator=torch.manual_seed(0))[:, video]

    def score(features):
        return complete(features, pool.queries).score

    best = 100 / len(video)
    assert score(start + speed * time[:, None]) == pytest.approx(best)
    assert score(start + speed * (time[:, None] * speed).sin()) > 2 * best
    assert score(torch.ones(len(video), 8)) == pytest.approx(50 + best / 2)

    features = torch.randn(len(video), 8)
    ranks = [
        sorted(range(len(video)), key=lambda n: math.dist(points[n], aim)).index(c) + 1
        for points in [features.tolist()]
        for a, b, c in pool.queries
        for aim in [(2 * features[b] - features[a]).tolist()]
    ]
    assert score(features) == pytest.approx(best * np.mean(ranks))


def test_neighbours_vote_and_the_nearest_breaks_a_tie():
    gallery, labels = (
        torch.tensor([[0.0], [1], [2], [3], [4], [9]]),
        torch.tensor([2, 1, 1, 0, 0, 0]),
    )
    queries = torch.tensor([[0.0], [4.0], [9.0]])
    assert voted_classes(queries, gallery, labels, 5).tolist() == [1, 0, 0]
    assert voted_classes(queries, gallery, labels, 1).tolist() == [2, 0, 0]
    assert class_closeness(queries[:1], gallery, labels, 4).tolist() == [[-3, -1, 0, -math.inf]]
