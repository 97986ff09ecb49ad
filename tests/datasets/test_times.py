"""Tables of times: each row is a span of its recording."""

import json

import pytest

from csj_ray.config.data import ColumnsConfig
from csj_ray.config.schema import Config
from csj_ray.datasets import find_videos
from csj_ray.errors import UserError
from csj_ray.graph.footing import after_training, footing
from csj_ray.models.provenance import Provenance
from csj_ray.nodes.kind import find_kind
from csj_ray.nodes.splits import unlabelled_videos

ROWS = [("a.mp4", 0.5, 2, "open"), ("a.mp4", 3, 4, "shut")]
OBJECTS = [dict(zip(("video", "start", "end", "label"), row, strict=True)) for row in ROWS]
NESTED = [{"segment": [start, end], "label": label} for _, start, end, label in ROWS]


def spans(videos):
    return [
        (v.span.first if v.span else 0, v.info.frames) for v in videos.videos(range(len(videos)))
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.csv", "video,start,end,label\na.mp4,3,4,shut\na.mp4,.5,2.0,open"),
        ("moments.csv", "id,tStart,tEnd,action\na,0.5,2,open\na,3,4.2,shut"),
        ("train.csv", "File;Start (s);End (s);Class\na.mp4;0,5;2;open\na.mp4;3 s;4;shut"),
        (
            "train.tsv",
            "video\tfrom_time\tto_time\tlabel\na\t00:00:00.50\t0:02\topen\na\t0:03\t4\tshut",
        ),
        ("train.csv", "video,start_frame,end_frame,label\na.mp4,15,60,open\na.mp4,90,120,shut"),
        ("train.csv", "video,start_ms,stop_ms,label\na.mp4,500,2000,open\na.mp4,3000,4000,shut"),
        ("train.txt", "a.mp4 open 0.5 2\na.mp4 shut 3 4"),
        ("train.txt", "a,0.5,2,open\na,3,4,shut"),
        ("train.txt", "video end start label\na.mp4 2 0.5 open\na.mp4 4 3 shut"),
        ("train.json", json.dumps(OBJECTS, indent=1)),
        ("train.jsonl", "\n".join(map(json.dumps, OBJECTS))),
        ("mine.json", json.dumps({"version": 1, "database": {"a": {"annotations": NESTED}}})),
    ],
)
def test_each_row_is_a_span(site, name, content):
    site.recordings("a.mp4")
    site.write(name, content)
    assert site.read(test_share=0) == {"train": {"a.mp4#t=0.5,2": "open", "a.mp4#t=3,4": "shut"}}
    assert spans(site.open(test_share=0).videos("train")) == [(15, 45), (90, 30)]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ("-1,2", "negative"),
        ("-0:01,2", "negative"),
        ("2,1", "ends before it starts"),
        ("2,2", "ends as it starts"),
        ("2,", "only one of"),
        ("2,4.6", r"120 frames in 4\.00 s.*data\.max_overrun"),
        ("5,6", "ends after"),
        ("1,inf", "not seconds"),
        ("0:01,0:75", "not seconds"),
        ('1,"2,500"', "thousands or decimals"),
    ],
)
def test_bad_times_are_refused_by_line(site, times, message):
    site.recordings("a.mp4")
    site.write("train.csv", f"video,start,end\na.mp4,0,1\n\na.mp4,{times}")
    with pytest.raises(UserError, match=rf"train\.csv, line 4: .*{message}"):
        site.open()


def test_a_bad_record_is_refused_by_number(site):
    site.recordings("a.mp4")
    site.write("train.json", json.dumps([*OBJECTS, OBJECTS[0] | {"end": 9}]))
    with pytest.raises(UserError, match=r"train\.json, record 3: "):
        site.open()
    assert spans(site.open(max_overrun=5, test_share=0).videos("train"))[1] == (15, 105)


@pytest.mark.parametrize("headings", ["start,length", "start_min,end_min"])
def test_columns_that_may_be_times_are_not_passed_over(site, headings):
    site.recordings("a.mp4")
    site.write("train.csv", f"video,{headings}\na.mp4,30,60")
    with pytest.raises(UserError, match=r"may give the times.*data\.columns\.start"):
        site.open()
    assert spans(site.open(columns=ColumnsConfig(start="none")).videos("train")) == [(0, 120)]
    start, end = headings.split(",")
    columns = ColumnsConfig(start=start, end=end, unit="frames")
    assert spans(site.open(columns=columns).videos("train")) == [(30, 30)]


def test_the_fingerprint_follows_the_spans_and_a_whole_file_keeps_its_own(site):
    def fingerprint(content):
        site.write("train.csv", content)
        return site.open().videos("train").fingerprint

    site.recordings("a.mp4")
    found = [fingerprint(f"video,start,end\na.mp4,{times}") for times in ("0,4", ",", "0,2", "1,3")]
    assert found[0] == found[1] == fingerprint("a.mp4") and len(set(found)) == 3


@pytest.mark.parametrize("has_groups", [False, True])
def test_a_recording_stays_on_one_side(site, has_groups):
    site.recordings(*(f"{n}.mp4" for n in range(10)))
    rows = [
        f"{n}.mp4,{t},{t + 1},{t % 2}" + f",{n}-{t}" * has_groups
        for n in range(10)
        for t in range(4)
    ]
    site.write("labels.csv", "\n".join(["video,start,end,label" + ",person" * has_groups, *rows]))
    dataset = site.open(find_copies=False)
    sides = [*dataset.videos("train").hold_out(0.2), dataset.scored_videos()]
    assert all(len(side) == 4 * len(set(side.paths)) > 0 for side in sides)


def test_splits_share_a_recording_only_if_asked_and_never_its_frames(site):
    site.recordings("a.mp4")
    site.write("train.txt", "a.mp4 x 0 2\na.mp4 x 2 3.1")
    site.write("test.txt", "a.mp4 x 3 4")
    with pytest.raises(UserError, match=r"data\.columns\.group=none"):
        site.open().videos("train")
    assert list(site.read(columns=ColumnsConfig(group="none"))["train"]) == ["a.mp4#t=0,2"]


def test_a_copy_of_a_scored_recording_is_not_pretrained_on(site):
    for name, scene, scale in (("a.mp4", 0, 1), ("b.mp4", 1, 1), ("c.mp4", 1, 2), ("d.mp4", 2, 1)):
        site.film(name, scene, scale)
    site.write("train.txt", "a.mp4 x 0 0.2")
    site.write("test.txt", "b.mp4 x 0.1 0.3")
    (videos,) = unlabelled_videos(site.open(), Config())
    assert videos.names.to_pylist() == ["a.mp4#t=0,0.2", "d.mp4"]


def test_pretraining_draws_from_footage_evenly(site):
    site.recordings("long.mp4", seconds=31)
    site.recordings("short.mp4")
    (videos,) = unlabelled_videos(site.open(), Config())
    assert videos.names.to_pylist() == ["long.mp4"] * 3 + ["short.mp4"]
    assert spans(videos) == [(0, 930)] * 3 + [(0, 120)]
    (once,) = unlabelled_videos(site.open(seconds_per_draw=60), Config())
    assert once.fingerprint == site.open().videos("train").fingerprint != videos.fingerprint
    site.write("wave_test_split1.txt", "long.mp4 1\nshort.mp4 2")
    assert len(unlabelled_videos(site.open(), Config())[0]) == 1


def test_short_clips_are_drawn_once_each(site):
    site.recordings("longer.mp4", seconds=20)
    site.recordings("short.mp4")
    (videos,) = unlabelled_videos(site.open(), Config())
    assert videos.fingerprint == site.open().videos("train").fingerprint


def test_weights_know_the_recordings_of_their_spans(site):
    def opened(train, test, **settings):
        site.write("train.txt", train)
        site.write("test.txt", test)
        return site.open(**settings)

    def scored_on(data):
        return footing(seen, data, data.scored_videos(), "They")

    site.recordings("a.mp4", "b.mp4")
    shared = opened("a.mp4 x 0 2", "a.mp4 x 2 4", columns=ColumnsConfig(group="none"))
    seen = after_training(Provenance(), find_kind("finetune"), [shared.videos("train")])
    assert scored_on(shared) == {} == scored_on(opened("a.mp4 x 0 2", "b.mp4 x 0 2"))
    for test in ("a.mp4 x 0 2.5", "a.mp4 x"):
        with pytest.raises(UserError, match="trained on the labels of 1 of the 1"):
            scored_on(opened("b.mp4 x", test))
    seen = after_training(
        Provenance(), find_kind("pretrain"), [find_videos(site.folder, site.cache)]
    )
    assert scored_on(opened("a.mp4 x 0 2", "b.mp4 x 0 2")) == {"seen_unlabelled": 1}
