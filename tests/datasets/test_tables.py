import pickle

import numpy as np
import pyarrow as pa
import pytest

from csj_ray.datasets.splits.holdout import held_rows
from csj_ray.errors import UserError


def test_a_few_bad_files_are_left_out_but_many_are_refused(site):
    site.videos(*(f"{number}.mp4" for number in range(30)))
    site.write("empty.mp4", "")
    site.write("text.mp4", "hello")
    site.write("cut.mp4", (site.folder / "0.mp4").read_bytes()[:500])
    bad = ["cut.mp4", "empty.mp4", "gone.mp4", "lost.mp4", "text.mp4"]
    site.write("train.txt", "\n".join([f"{number}.mp4" for number in range(30)] + bad))
    videos = site.open().videos("train")
    assert len(videos) == 30
    assert [problem.path for problem in videos.left_out] == bad
    assert [problem.reason for problem in videos.left_out[:3]] == ["truncated", "empty", "missing"]
    with pytest.raises(UserError, match=r"5 of the 35 train videos .*max_missing from 0\.1"):
        site.open(max_missing=0.1).videos("train")
    for number in range(15):
        (site.folder / f"{number}.mp4").delete()
    with pytest.raises(UserError, match="20 of the 35"):
        site.open().videos("train")


def test_the_fingerprint_follows_the_content_alone(site):
    def fingerprint(folder, lines, second="b"):
        site.videos(f"{folder}/a.mp4", content="a")
        site.videos(f"{folder}/b.mp4", content=second)
        site.write(f"{folder}/train.txt", lines)
        return site.open(folder).videos("train").fingerprint

    first = fingerprint("here", "a.mp4 0\nb.mp4 1")
    assert fingerprint("moved/there", "b.mp4 1\na.mp4 0") == first
    assert fingerprint("relabelled", "a.mp4 1\nb.mp4 0") != first
    assert fingerprint("changed", "a.mp4 0\nb.mp4 1", second="c") != first
    assert site.open("here").videos("train").take([1, 0]).fingerprint != first


def test_a_labelled_set_without_a_test_split_is_given_one(site):
    for name in ("Run", "Hop"):
        site.videos(*(f"{name}/v_{name}_g{g:02}_c0{c}.avi" for g in range(10) for c in (1, 2)))
    dataset = pickle.loads(pickle.dumps(site.open()))
    train, test = dataset.videos("train"), dataset.scored_videos()
    rest, held = train.hold_out(0.25)
    assert dataset.held_out == 0.2
    assert np.bincount(test.labels).tolist() == [4, 4]
    assert set(rest.labels) == set(held.labels) == {0, 1} and len(held) < len(rest)
    groups = [{name[:-8] for name in table.names.to_pylist()} for table in (rest, held, test)]
    assert sum(map(len, groups)) == len(set.union(*groups)) == 20
    assert site.open().scored_videos().fingerprint == test.fingerprint


def test_holding_out_needs_two_unrelated_videos(site):
    site.videos("a.mp4", "b.mp4", content="same")
    with pytest.raises(UserError, match="none can be held out"):
        site.open().videos("train").hold_out(0.5)
    site.videos("c.mp4")
    sides = [side.names.to_pylist() for side in site.open().videos("train").hold_out(0.1)]
    assert sorted(sides) == [["a.mp4", "b.mp4"], ["c.mp4"]]


@pytest.mark.parametrize("seed", range(30))
def test_holding_out_never_parts_a_group_or_copies(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 120, 300)
    labels = np.where(rng.random(300) < 0.1, rng.integers(0, 12, 300), groups % 12)
    digests = rng.integers(0, 3000, 300)
    table = pa.table({"group": groups, "label": labels, "digest": digests.astype(str)})
    held = held_rows(table, 0.2)
    assert not set(groups[held]) & set(groups[~held])
    assert not set(digests[held]) & set(digests[~held])
    assert set(labels[held]) == set(labels[~held]) == set(range(12))
    assert 0.12 < held.mean() < 0.3


def test_a_class_that_appears_only_in_other_classes_groups_is_on_both_sides():
    groups = np.array([*range(10), 7, 8])
    labels = np.array([0] * 10 + [1, 1])
    table = pa.table({"group": groups, "label": labels, "digest": list("abcdefghijkl")})
    assert held_rows(table, 0.2)[-2:].sum() == 1
