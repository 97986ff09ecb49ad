"""Toolkits' lists, JSON, several labels, and the datasets that name their columns."""

import json
import os

import pytest

from csj_ray.config.data import ColumnsConfig
from csj_ray.config.schema import Config
from csj_ray.datasets.account import as_paragraph
from csj_ray.datasets.summary import summarise
from csj_ray.errors import UserError
from csj_ray.nodes.splits import labelled_videos, unlabelled_videos


def label_sets(dataset):
    videos = dataset.videos("train")
    return [[dataset.classes[n] for n in its] for its in videos.label_sets(range(len(videos)))]


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("train.txt", "011 3 4\n12 3 7", ["4", "7"]),
        ("train_list.txt", "x/011,3,4\nx/12,3,7", ["4", "7"]),
        ("train.csv", "011.mp4 0 -1\n12.mp4 0 -1", [None, None]),
        ("train_ids.txt", "011\n12", [None, None]),
        ("train.csv", "011;Swiping Up\n12;Stop", ["Swiping Up", "Stop"]),
        ("labels.csv", "id,label\n011,a\n12,b", ["a", "b"]),
        ("train.json", '["011", 12]', [None, None]),
        ("train.jsonl", '["011",\n12]', [None, None]),
        ("train.csv", "id,label\n011.0,a\n12.0,b", ["a", "b"]),
        ("labels.json", '{"011.mp4": 4, "12.mp4": 7.0}', ["4", "7"]),
        ("train.json", '{"id": "011", "label": "a"}\n{"label": "b", "id": 12}\n', ["a", "b"]),
        (
            "labels.json",
            '{"011": {"label": "a", "size": null}, "12": {"label": ["b"]}}',
            ["a", "b"],
        ),
    ],
)
def test_lists_in_other_forms(site, name, content, labels):
    site.videos("x/011.mp4", "x/12.mp4", "x/11.mp4")
    site.write(name, content)
    expected = dict(zip(["x/011.mp4", "x/12.mp4"], labels, strict=True))
    assert site.read(test_share=0) == {"train": expected}


def test_a_name_that_ends_in_a_number_is_not_a_count_of_frames(site):
    site.videos("take 1.mp4", "take 2.mp4")
    site.write("train.txt", "take 1 4\ntake 2 7")
    assert site.read() == {"train": {"take 1.mp4": "4", "take 2.mp4": "7"}}


def test_lists_of_ids_take_their_labels_from_a_table_or_from_folders(site):
    site.videos("a/1.mp4", "b/2.mp4", "a/3.mp4")
    site.write("train_ids.txt", "1\n2")
    site.write("test_ids.txt", "3")
    expected = {"train": {"a/1.mp4": "a", "b/2.mp4": "b"}, "test": {"a/3.mp4": "a"}}
    assert site.read(columns=ColumnsConfig(label="folder")) == expected
    site.write("labels.csv", "id,label\n3,a\n2,b\n1,a")
    assert site.read() == expected
    site.write("test_ids.txt", "3\n2")
    with pytest.raises(UserError, match=r"labels\.csv, line 3: .*two splits"):
        site.open()


def test_a_map_of_classes_is_not_a_list_of_ids(site):
    site.videos("0.mp4", "1.mp4")
    site.write("train.txt", "0 1\n1 0")
    site.write("labels.txt", "0 run\n1 jump")
    site.write("labels.json", '{"run": 0, "jump": 1}')
    assert site.open().account["unread_examples"] == ["labels.json", "labels.txt"]


def test_a_split_in_another_format_is_read_or_stops_the_run(site):
    site.videos("a.mp4", "b.mp4", "c.mp4")
    site.write("train.txt", "a.mp4 x")
    site.write("val.txt", "b.mp4 x")
    site.write("val.json", '{"b.mp4": "x"}')
    site.write("test.xlsx", "")
    with pytest.raises(UserError, match=r"test\.xlsx is not read"):
        site.open()
    site.write("test.json", '{"c.mp4": "x"}')
    assert site.read()["test"] == {"c.mp4": "x"}
    assert site.open().account["unread_examples"] == ["test.xlsx", "val.json"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"video": "a.mp4"},\n{"video": "a.mp4"', "line 2, is not JSON"),
        ('{"a.mp4": 1, "a.mp4": 2}', "key 'a.mp4' twice"),
        ("", "is empty"),
        ('{"a.mp4": ["run", "run."]}', "spells the class 'run' another way"),
        ('[{"where": "a.mp4"}]', r"data\.columns\.path"),
        ('[{"video": "a.mp4"}, {"label": 1}]', "record 2: .* no path"),
    ],
)
def test_doubtful_json_is_refused(site, content, message):
    site.videos("a.mp4")
    site.write("train.json", content)
    with pytest.raises(UserError, match=message):
        site.open()


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("train.csv", 'path,label\na.mp4,"run,jump"\nb.mp4,run', {}),
        ("train.csv", "path,label\na.mp4,run|jump\nb.mp4,run", {}),
        ("train.csv", 'path,tags\na.mp4,"run, jump"\nb.mp4,run', {}),
        ("train.csv", "path,label\na.mp4,\"['run', 'jump']\"\nb.mp4,['run']", {}),
        ("train.txt", "a.mp4 run,jump\nb.mp4 run", {}),
        ("train.json", '{"a.mp4": ["run", "jump"], "b.mp4": ["run"]}', {}),
        ("train.txt", "a.mp4 run\nb.mp4 run\na.mp4 jump", {"multilabel": True}),
    ],
)
def test_several_labels(site, name, content, settings):
    site.videos("a.mp4", "b.mp4")
    site.write(name, content)
    assert label_sets(site.open(test_share=0, **settings)) == [["jump", "run"], ["run"]]


def test_every_label_is_in_the_fingerprint(site):
    site.videos("a.mp4", "b.mp4")
    found = set()
    for second in (2, 3):
        site.write("train.txt", f"a.mp4 1 {second}\nb.mp4 1 2 3")
        found.add(site.open(test_share=0, multilabel=True).videos("train").fingerprint)
    assert len(found) == 2


def test_a_comma_in_a_name_is_kept_unless_it_is_in_doubt(site):
    site.videos("a.mp4", "b.mp4")
    site.write("train.csv", 'path,label\na.mp4,"lift, then drop"\nb.mp4,push')
    assert site.open().classes == ("lift, then drop", "push")
    site.write("train.csv", 'path,label\na.mp4,"lift, then drop"\nb.mp4,lift')
    with pytest.raises(UserError, match=r"line 2: .*data\.multilabel"):
        site.open()
    assert site.open(multilabel=False).classes == ("lift", "lift, then drop")


@pytest.mark.parametrize("root", ["", "videos"])
def test_something_something(site, root):
    site.videos(*(f"videos/{n}.webm" for n in range(4)))
    templates = ["Lifting [something]", "Lifting [something], then dropping it"]
    rows = [{"id": str(n), "label": f"cup {n}", "template": templates[n % 2]} for n in range(3)]
    for name, content in (("train", rows[:2]), ("validation", rows[2:]), ("test", [{"id": "3"}])):
        site.write(f"labels/{name}.json", json.dumps(content))
    site.write("labels/labels.json", '{"Lifting something": "0"}')
    dataset = site.open(root)
    assert (dataset.layout, dataset.scored_split) == ("ssv2", "val")
    assert label_sets(dataset) == [["Lifting something"], ["Lifting something, then dropping it"]]
    assert dataset.account["splits"] == {"train": 2, "test": 1, "val": 1}


def test_epic_kitchens(site):
    site.recordings(*(f"P01/videos/P01_0{n}.MP4" for n in (1, 2, 3)))
    header = "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,"
    header += "stop_timestamp,start_frame,stop_frame"
    row = "x,P01,P01_0{},00:00:01.089,00:00:00.50,00:00:02.00,30,120"
    for number, name in ((1, "train"), (2, "validation")):
        labels = f"{header},verb,verb_class,noun,noun_class\n{row.format(number)},open,3,door,8"
        site.write(f"annotations/EPIC_100_{name}.csv", labels)
    site.write("annotations/EPIC_100_test_timestamps.csv", f"{header}\n{row.format(3)}")
    site.write("annotations/UDA/EPIC_100_uda_source_train.csv", labels)
    assert site.read() == {
        "train": {"P01/videos/P01_01.MP4#t=0.5,2": "3"},
        "val": {"P01/videos/P01_02.MP4#t=0.5,2": "3"},
        "test": {"P01/videos/P01_03.MP4#t=0.5,2": None},
    }
    assert site.open(columns=ColumnsConfig(label="noun")).classes == ("door",)


def test_activitynet(site):
    site.recordings(*(f"v_{letter * 11}.mp4" for letter in "abc"))
    found = [{"segment": times, "label": "Rafting"} for times in ([1.0, 4.01], [2, 2])]
    database = {
        "a" * 11: {"subset": "training", "duration": 4.0, "annotations": found[:1]},
        "b" * 11: {"subset": "validation", "annotations": found},
        "c" * 11: {"subset": "testing", "annotations": []},
    }
    site.write("activity_net.v1-3.min.json", json.dumps({"taxonomy": [], "database": database}))
    assert site.read() == {
        "train": {"v_aaaaaaaaaaa.mp4#t=1,4": "Rafting"},
        "val": {"v_bbbbbbbbbbb.mp4#t=1,4": "Rafting"},
        "test": {"v_ccccccccccc.mp4": None},
    }
    assert site.open().account["passed_over"] == {"a span without frames in val": 1}


def test_kinetics_cuts_only_untrimmed_files(site):
    names = ["a" * 11, "b" * 11, "c" * 11, "d" * 11 + "_000001_000003"]
    site.recordings(*(f"{name}.mp4" for name in names))
    times = zip("abcd", ("1,3", "30,34", "0,4", "1,3"), strict=True)
    rows = (f"x,{letter * 11},{its}" for letter, its in times)
    site.write("train.csv", "\n".join(["label,youtube_id,time_start,time_end", *rows]))
    expected = [f"{names[0]}.mp4#t=1,3", *(f"{name}.mp4" for name in names[1:])]
    assert list(site.read(test_share=0)["train"]) == expected


def test_kinetics_700_as_cvdf_leaves_it(site):
    header = "label,youtube_id,time_start,time_end,split\n"
    for letter, split, theirs in (("a", "train", "train"), ("b", "val", "validate")):
        clip = f"{split}/x/{letter * 11}_000000_000010.mp4"
        site.videos(clip)
        site.write(f"videos/{split}/x/.keep", "")
        os.symlink(f"{site.folder}/{clip}", f"{site.folder}/videos/{clip}")  # noqa: PTH211
        site.write(f"annotations/{split}.csv", f"{header}x,{letter * 11},0,10,{split}")
        site.write(f"annotations/deepmind/k700/{theirs}.csv", f"{header}x,{'z' * 11},0,10,{theirs}")
        site.write(f"annotations/deepmind/k700/{theirs}.json", "{}")
    assert list(site.read()["val"]) == [clip]
    account = site.open().account
    assert account["passed_over"] == {"a link to another video": 2}
    assert (account["unlisted"], account["unread_files"]) == (0, 4)


def test_every_label_is_counted_and_is_on_both_sides_of_our_split(site):
    site.videos(*(f"{n}.mp4" for n in range(20)))
    rows = (f"{n}.mp4 a,b{n // 2}" if n < 8 else f"{n}.mp4 a" for n in range(20))
    site.write("train.txt", "\n".join(rows))
    counts = summarise(site.open(find_copies=False))["classes"]
    assert [counts[f"b{n}"] for n in range(4)] == [{"train": 1, "test": 1}] * 4


def test_rows_without_labels_are_only_pretrained_on(site):
    site.videos(*(f"{n}.mp4" for n in range(30)))
    rows = (f"{n}.mp4,{'ab'[n // 2 % 2] if n < 20 and n % 2 else ''},{n // 2}" for n in range(30))
    site.write("labels.csv", "\n".join(["video,label,group", *rows]))
    dataset = site.open(find_copies=False)
    scored = {int(name[:-4]) for name in dataset.scored_videos().names.to_pylist()}
    (seen,) = unlabelled_videos(dataset, Config())
    unseen = scored | {n - 1 for n in scored}
    assert scored and set(seen.names.to_pylist()) == {f"{n}.mp4" for n in set(range(30)) - unseen}
    words = as_paragraph(dataset.account)
    assert f"without a label, so for pretraining only: {20 - len(scored)}" in words
    assert f"no label in test, so neither scored nor trained on: {len(scored)}" in words
    for config in (Config(), Config(evaluate_on="validation")):
        training, judged = labelled_videos(dataset, config)
        assert min(*training.labels, *judged.labels) == 0
        (seen,) = unlabelled_videos(dataset, config)
        assert set(judged.rows["source"]).isdisjoint(seen.rows["source"])


def test_an_empty_cell_is_in_doubt_beside_several_labels(site):
    site.videos("a.mp4", "b.mp4")
    site.write("train.csv", "video,label\na.mp4,run|jump\nb.mp4,")
    with pytest.raises(UserError, match=r"line 3: .* 'none' if no class applies, or -1"):
        site.open()
    site.write("train.csv", "video,label\na.mp4,run|jump\nb.mp4,-1")
    assert label_sets(site.open()) == [["jump", "run"], []]
