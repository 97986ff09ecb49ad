"""Segmentation from a table of times."""

from pathlib import Path

import pytest

from csj_ray.config.data import ColumnsConfig, DataConfig
from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import Runs, read_runs
from csj_ray.tasks.segmentation.data.long_videos import open_long_videos
from tests.running import run
from tests.sites import Site


@pytest.fixture
def site(tmp_path):
    return Site(Location.of(tmp_path))


def opened(site, **settings):
    return open_long_videos(DataConfig(str(site.folder), **settings), site.cache)


@pytest.mark.parametrize(
    ("rows", "labels", "ends"),
    [
        (["15,60,a", "90,120,b"], ("background", "a", "background", "b"), (15, 60, 90, 120)),
        (["1,59,a", "60,119,b"], ("a", "b"), (60, 120)),
        (["0,58,a", "60,118,b"], ("a", "background", "b", "background"), (58, 60, 118, 120)),
        (["0,30,b", "0,120,a", "50,60,b"], ("b", "a", "b", "a"), (30, 50, 60, 120)),
        (["0,30,a", "60,120,background"], ("a", "background"), (30, 120)),
    ],
)
def test_every_frame_gets_a_label(site, rows, labels, ends):
    site.recordings("x.mp4")
    rows = ["video,start_frame,end_frame,label", *(f"x.mp4,{row}" for row in rows)]
    site.write("times.csv", "\n".join(rows))
    dataset = opened(site, test_share=0)
    assert dataset.videos("train").truths == {"x": Runs(labels, ends)}
    assert sorted(dataset.classes) == sorted(set(labels))
    assert any("prevail" in note for note in dataset.notes) == (len(rows) == 4)


def test_the_recordings_held_out_are_those_of_other_nodes(site):
    site.recordings(*(f"{n}.mp4" for n in range(10)))
    rows = [f"{n}.mp4,{t},{t + 1},{t % 2}" for n in range(11) for t in range(3)]
    site.write("labels.csv", "\n".join(["video,start,end,label", *rows]))
    ours, theirs = (
        [dataset.scored_videos(), *dataset.videos("train").hold_out(0.2)]
        for dataset in (opened(site, find_copies=False), site.open(find_copies=False))
    )
    assert [set(side.paths) for side in ours] == [set(side.paths) for side in theirs]
    assert [lost.path for lost in ours[1].left_out] == ["10.mp4"]


@pytest.mark.parametrize(
    ("train", "group", "message"),
    [
        ("x.mp4 a 0 1\ny.mp4 a 0 1", None, r"'y\.mp4' .* not all in one split"),
        ("x.mp4 a 0 1\ny.mp4 a 0 1", "none", r"'y\.mp4' .* not all in one split"),
        ("video,start,end,label\nx.mp4,0,1,a|b", None, "several labels"),
        ("video,start,end,label\nx.mp4,0,1,a\nx.mp4,1,2,", None, "t=1,2' .* has no label"),
    ],
)
def test_what_would_give_frames_a_wrong_label_is_refused(site, train, group, message):
    site.recordings("x.mp4", "y.mp4")
    site.write("train.txt", train)
    site.write("test.txt", "y.mp4 a 2 3")
    with pytest.raises(UserError, match=message):
        opened(site, columns=ColumnsConfig(group=group))


def test_a_dataset_without_times_is_refused(site):
    site.videos("a/x.mp4", "b/y.mp4")
    with pytest.raises(UserError, match="no labels for its frames"):
        opened(site)


def test_a_node_trains_from_the_table(site, tmp_path):
    site.recordings("train/x.mp4", "test/x.mp4")
    rows = [f"{side}/x.mp4,{t}" for side in ("train", "test") for t in ("0,1,at dawn", "2,4,day")]
    site.write("times.csv", "\n".join(["video,start,end,label", *rows]))
    quick = ["segmentation.fps=3", "segmentation.max_steps=100", "segmentation.lr=0.01"]
    entry = run(tmp_path / "out", "segment", *site.words(), *quick)["segmentation"]
    assert entry["metrics"]["accuracy"] > 85 and entry["metrics"]["videos"] == 1
    truth = Path(tmp_path, "out", entry["folder"], "groundTruth/test_x.mp4.txt")
    assert read_runs(Location.of(truth)) == Runs(("at_dawn", "background", "day"), (30, 60, 120))


def test_a_recording_without_labels_is_passed_over(site):
    site.recordings("x.mp4", "y.mp4")
    site.write("times.csv", "video,start,end,label\nx.mp4,0,1,a\ny.mp4,0,1,")
    dataset = opened(site, test_share=0)
    assert list(dataset.videos("train").truths) == ["x"]
    assert dataset.passed_over["path"].to_pylist() == ["y.mp4"]
