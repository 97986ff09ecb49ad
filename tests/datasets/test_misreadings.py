"""Annotations that could be taken for something else: each is read rightly, or refused."""

import io
import json

import pytest
from PIL import Image

from csj_ray.config.data import ColumnsConfig
from csj_ray.errors import UserError
from tests.datasets.test_annotations import label_sets

OPEN, SHUT = {"segment": [0.5, 2], "label": "open"}, {"segment": [3, 4], "label": "shut"}


@pytest.mark.parametrize(
    "rows",
    [
        ("1,x,1,train", "2,x,1,test"),  # a subject's number is by chance a video's
        ("1,x,,train", "2,x,1,test"),  # an original has no source
        ("1,x,,train", "2,x,1.MP4,test"),
        ("1,x,20260108123.0,train", "2,x,20260108123,test"),  # a long id, once as a float
    ],
)
def test_a_video_that_is_named_as_a_group_is_in_it(site, rows):
    site.videos("clips/1.mp4", "clips/2.mp4", "clips/3.mp4")
    site.write("labels.csv", "\n".join(["id,label,source_video,split", *rows, "3,x,3,train"]))
    assert site.read()["train"] == {"clips/3.mp4": "x"}


@pytest.mark.parametrize(
    ("heading", "full", "short"),
    [("split", "train", "test"), ("split", "Training", "testing"), ("day", "mon", "tue")],
)
def test_a_row_is_not_given_the_file_of_another_folder(site, heading, full, short):
    site.videos(f"{full[:5]}/1.mp4", f"{full[:5]}/2.mp4", f"{short[:4]}/1.mp4")
    rows = [f"video,{heading},label", f"1.mp4,{full},x", f"2.mp4,{full},x", f"1.mp4,{short},x"]
    site.write("labels.csv", "\n".join(rows))
    with pytest.raises(UserError, match=rf"line 4: .* could be .*{short[:4]}/1\.mp4"):
        site.open()


@pytest.mark.parametrize(
    "record",
    [
        {"annotations": [OPEN | {"id": 2}, SHUT | {"id": 2}], "id": 1},
        {"id": 1, "label": "doors", "annotations": [OPEN, SHUT]},
        {"id": 1, "annotations": {"0": OPEN, "1": SHUT}},
        {"id": 1, "data": {"events": [OPEN, SHUT]}},
        {"id": 1, "annotations": [OPEN, SHUT], "annotators": [{"name": "a"}]},
        {"id": 1, "objects": [{"label": "door"}], "annotations": [OPEN, SHUT]},
        {
            "id": 1,
            "annotations": [
                {"start": {"time": 0.5}, "end": {"time": 2}, "label": "open"},
                {"start": {"time": 3}, "end": {"time": 4}, "label": "shut"},
            ],
        },
    ],
)
def test_nested_annotations_are_all_read(site, record):
    site.recordings("1.mp4", "2.mp4")
    site.write("train.json", json.dumps([record]))
    assert site.read(test_share=0) == {"train": {"1.mp4#t=0.5,2": "open", "1.mp4#t=3,4": "shut"}}


@pytest.mark.parametrize(
    "beside", [{"split": {"train": ["a"], "test": ["b"]}}, {"test_ids": ["b"]}]
)
def test_a_split_beside_the_records_is_not_passed_over(site, beside):
    site.videos("a.mp4", "b.mp4")
    records = [{"video": "a.mp4", "label": "x"}, {"video": "b.mp4", "label": "x"}]
    site.write("labels.json", json.dumps(beside | {"annotations": records}))
    with pytest.raises(UserError, match=f"'{next(iter(beside))}' beside 'annotations'"):
        site.open()


@pytest.mark.parametrize(
    ("both", "one"),
    [
        ("['lift, then drop' 'run']", "['run']"),  # NumPy
        ("['lift, then drop', 'run']", "['run']"),
        ("('lift, then drop', 'run')", "('run',)"),
        ("{'lift, then drop', 'run'}", "{'run'}"),
        ('{""lift, then drop"",run}', "{run}"),  # PostgreSQL
    ],
)
def test_a_list_in_a_cell_as_programs_print_it(site, both, one):
    site.videos("a.mp4", "b.mp4")
    site.write("train.csv", f'path,label\na.mp4,"{both}"\nb.mp4,"{one}"')
    assert label_sets(site.open(test_share=0)) == [["lift, then drop", "run"], ["run"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train.json", '{"a.mp4": [0, 1, 0], "b.mp4": [1, 0, 1]}', "0 or 1 for each class"),
        ("train.csv", "path,label\na.mp4,[0. 1.]\nb.mp4,[1. 0.]", "0 or 1 for each class"),
        ("train.csv", "path,label\na.mp4,0 0 1\nb.mp4,1 0 0", "0 or 1 for each class"),
        ("train.json", '{"a.mp4": [[1, 2, 7], [2, 3, 8]]}', "neither one whole number"),
        ("train.json", '[{"video": "a.mp4", "segments": [[1, 2]], "labels": [7]}]', "'segments'"),
        ("train.csv", "video,time,label\na.mp4,0:01-0:02,x\nb.mp4,0:02 - 0:03,y", "'time'"),
        ("train.csv", 'video,segment,label\na.mp4,"[1.0, 2.5]",x', "'segment'"),
        ("train.csv", "video,t0,t1,label\na.mp4,1,2,x", "'t0'"),
        ("train.csv", "video,In,Out,label\na.mp4,1,2,x", "'In'"),
        ("train.csv", "video,start_min,start_sec,end_min,end_sec\na.mp4,1,1,1,2", "'start_min'"),
    ],
)
def test_what_is_in_doubt_is_refused(site, name, content, message):
    site.recordings("a.mp4", "b.mp4")
    site.write(name, content)
    with pytest.raises(UserError, match=message):
        site.open()


def test_minutes_are_not_taken_for_seconds(site):
    site.recordings("a.mp4")
    columns = ColumnsConfig(start="Start (min)", end="End (min)")
    site.write("train.csv", "video,Start (min),End (min)\na.mp4,0.01,0.05")
    with pytest.raises(UserError, match=r"'Start \(min\)'.* minutes"):
        site.open(columns=columns)
    site.write("train.csv", "video,Start (min),End (min)\na.mp4,0:01,0:03")
    assert list(site.read(columns=columns)["train"]) == ["a.mp4#t=1,3"]


@pytest.mark.parametrize(
    "content",
    [
        "name,label,subject\na.mp4,100,7\nb.mp4,100,8",
        "#video;label;subject\na.mp4;100;7\nb.mp4;100;8",
        "# video,label,subject\na.mp4,100,7\nb.mp4,100,8",  # as NumPy's savetxt writes it
        "path label subject\na.mp4 100 7\nb.mp4 100 8",
        "# path, label\na.mp4 100\nb.mp4 100",
    ],
)
def test_a_header_is_not_dropped_as_a_title(site, content):
    site.recordings("a.mp4", "b.mp4")
    site.write("train.txt", content)
    assert site.read(test_share=0) == {"train": {"a.mp4": "100", "b.mp4": "100"}}


def test_labels_are_not_taken_for_counts_of_frames(site):
    site.recordings(*(f"{n}.mp4" for n in range(5)))
    site.write("train.txt", "\n".join(f"{n}.mp4 {30 * n + 25} {n % 2}" for n in range(5)))
    with pytest.raises(UserError, match="is read as PATH FRAMES LABEL"):
        site.open()
    site.write("train.txt", "\n".join(f"{n}.mp4 {47 + n % 3} {n % 2}" for n in range(5)))
    assert site.open().classes == ("0", "1")


@pytest.mark.parametrize("count", ["20.0", "2.0E+01", "19"])
def test_the_length_of_a_folder_is_no_label_however_it_is_written(site, count):
    Image.new("RGB", (16, 16)).save(picture := io.BytesIO(), "JPEG")
    for number in range(20):
        site.write(f"run/a/image_{number + 1:05}.jpg", picture.getvalue())
    site.write("train.csv", f"run/a/,{count}")
    assert site.read() == {"train": {"run/a": None}}


def test_the_length_of_a_file_is_no_label(site):
    for seconds in (1, 2, 4):
        site.recordings(f"run/{seconds}.mp4", seconds=seconds)
    site.write("train.csv", "run/1/,30\nrun/2/,59\nrun/4/,120")
    with pytest.raises(UserError, match="seems to count its frames"):
        site.open()
    assert site.open(columns=ColumnsConfig(label="folder"), test_share=0).classes == ("run",)


def test_a_record_without_spans_takes_no_label_from_another_list(site):
    site.recordings("1.mp4", "2.mp4")
    records = [{"id": 1, "objects": [{"label": "door"}]}, {"id": 2, "annotations": [OPEN]}]
    site.write("train.json", json.dumps(records))
    assert site.read(test_share=0) == {"train": {"1.mp4": None, "2.mp4#t=0.5,2": "open"}}


def test_times_inside_other_times_must_be_chosen(site):
    site.recordings("1.mp4")
    site.write("train.json", json.dumps([{"id": 1, "segment": [0, 4], "events": [OPEN]}]))
    with pytest.raises(UserError, match="may give the times"):
        site.open()
    columns = ColumnsConfig(start="events_start", end="events_end")
    assert site.read(columns=columns, test_share=0) == {"train": {"1.mp4#t=0.5,2": "open"}}


def test_times_in_days_are_refused(site):
    site.recordings("a.mp4")
    site.write("train.csv", "video,start,end\na.mp4,1.15741E-05,3.47222E-05")
    with pytest.raises(UserError, match=r"line 2: .*shorter than a frame"):
        site.open()


def test_lists_of_ids_give_the_splits_to_a_table_in_json(site):
    site.recordings("a.mp4", "b.mp4")
    site.write("annotations.json", json.dumps({"a": [OPEN], "b": [OPEN]}))
    site.write("train.txt", "a.mp4")
    site.write("test.txt", "b.mp4")
    assert site.read() == {"train": {"a.mp4#t=0.5,2": "open"}, "test": {"b.mp4#t=0.5,2": "open"}}
    site.write("train.txt", "a.mp4 x")
    site.write("test.txt", "b.mp4 x")
    assert site.open().account["unread_examples"] == ["annotations.json"]


def test_lists_of_ids_give_the_splits_to_a_table_of_times(site):
    site.recordings("a.mp4", "b.mp4")
    site.write("events.csv", "video,start,end,label\na,1,2,x\nb,1,2,x")
    site.write("train.txt", "a")
    site.write("test.txt", "b")
    assert site.read() == {"train": {"a.mp4#t=1,2": "x"}, "test": {"b.mp4#t=1,2": "x"}}


def test_an_object_of_videos_for_each_split(site):
    site.videos("a.mp4", "b.mp4")
    site.write("labels.json", '{"train": {"a.mp4": "x"}, "test": {"b.mp4": "x"}}')
    assert site.read() == {"train": {"a.mp4": "x"}, "test": {"b.mp4": "x"}}
