import numpy as np
import pytest

from csj_ray.evaluation import retrieval
from csj_ray.evaluation.class_scores import accuracy_scores, class_details
from csj_ray.evaluation.intervals import resampled, shares, wilson_interval


@pytest.mark.parametrize("gallery_size", [3, 50, 333])
def test_recall_in_chunks_equals_brute_force(gallery_size, monkeypatch):
    monkeypatch.setattr(retrieval, "QUERIES_AT_ONCE", 16)
    monkeypatch.setattr(retrieval, "GALLERY_AT_ONCE", 37)
    rng = np.random.default_rng(0)
    queries, gallery = (rng.normal(size=(n, 8)).astype(np.float32) for n in (41, gallery_size))
    gallery *= rng.uniform(0.1, 10, (gallery_size, 1))
    asked, known = rng.integers(30, size=41), rng.integers(30, size=gallery_size)
    ranked = [
        sorted(range(gallery_size), key=lambda g: -q @ gallery[g] / np.linalg.norm(gallery[g]))
        for q in queries
    ]
    found = retrieval.nearest(queries, gallery, 50)[1]
    assert found.tolist() == [rows[:50] for rows in ranked]
    for k in (1, 5, 10, 20, 50):
        hits = sum(label in known[rows[:k]] for label, rows in zip(asked, ranked, strict=True))
        assert retrieval.recall(asked, known[found])[f"recall@{k}"] == pytest.approx(
            100 * hits / 41
        )


def test_class_scores():
    probabilities = np.array([[7, 6, 5, 4, 3, 2, 1]] * 3 + [[1] * 7], np.float32)
    labels = np.array([0, 0, 4, 5])
    scores = accuracy_scores(probabilities, labels)
    assert (scores["top1"], scores["top5"], scores["videos"]) == (50, 75, 4)
    assert scores["mean_class_accuracy"] == pytest.approx(100 / 3)
    details = class_details(probabilities, labels, "abcdefg")
    assert details["accuracy"] == [100, None, None, None, 0, 0, None]
    assert [row[0] for row in details["confusion"]] == [2, 0, 0, 0, 1, 1, 0]


@pytest.mark.parametrize(("right", "total"), [(81, 263), (1, 29), (0, 20)])
def test_the_intervals_ends_are_where_the_score_test_rejects(right, total):
    for end in filter(lambda end: end > 1e-9, wilson_interval(right, total)):
        assert abs(right / total - end) / (end * (1 - end) / total) ** 0.5 == pytest.approx(
            1.96, abs=1e-3
        )


def test_independent_videos_get_wilsons_interval():
    scores = shares({"top1": np.arange(8) < 5}, np.arange(8))
    expected = {"top1": 62.5, "top1_low": 30.57, "top1_high": 86.32, "groups": 8}
    assert scores == pytest.approx(expected, abs=0.01)


def test_copies_of_a_video_do_not_narrow_the_interval():
    once = shares({"top1": np.arange(8) < 5}, np.arange(8))
    assert shares({"top1": np.arange(80) < 50}, np.arange(80) // 10) == pytest.approx(once)


def test_a_perfect_score_of_a_few_groups_is_still_uncertain():
    found = resampled(lambda sums: {"a": 100 * sums[..., 0] / 4}, np.ones((4, 1)), np.arange(4))
    assert (found["a_low"], found["a_high"]) == pytest.approx((51.01, 100), abs=0.01)


@pytest.mark.parametrize("groups", [8, 60])
def test_intervals_over_groups_cover_the_truth(groups):
    """Groups have skills of their own, whose mean is 0.6. Intervals over videos fall short."""
    rng, covered = np.random.default_rng(groups), []
    for _ in range(300):
        group = np.repeat(np.arange(groups), rng.integers(4, 9, groups))
        right = rng.random(len(group)) < rng.beta(0.6, 0.4, groups)[group]
        tallies = np.stack([right, np.ones(len(right))], 1)
        found = (
            shares({"a": right}, group),
            resampled(lambda sums: {"a": 100 * sums[..., 0] / sums[..., 1]}, tallies, group),
            shares({"a": right}, np.arange(len(group))),
        )
        covered.append([each["a_low"] <= 60 <= each["a_high"] for each in found])
    by_share, by_bootstrap, by_videos = np.mean(covered, 0)
    assert 0.91 < by_share < 0.99 and 0.9 < by_bootstrap < 0.99 and by_videos < 0.8
