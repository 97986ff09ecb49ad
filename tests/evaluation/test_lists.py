"""`csj embed` and `csj predict` on files, folders and lists."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from csj_ray import load_encoder


@pytest.fixture
def folder(videos, recording, tmp_path):
    shutil.copytree(videos / "wide", tmp_path / "videos/wide")
    shutil.copy(recording, tmp_path / "videos/long one.mp4")
    (tmp_path / "lists").mkdir()
    return tmp_path


@pytest.fixture
def embed(tiny, csj, tmp_path):
    def run(*words):
        printed = csj("embed", tiny, *words, "-o", tmp_path / "f.pq")
        return pq.read_table(tmp_path / "f.pq").to_pydict(), printed.err

    return run


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.txt", "videos/wide/4.mp4\nvideos/long one.mp4\ngone.mp4\n", []),
        ("lists/a.txt", "../videos/wide/4.mp4 1\r\n{}/long one.mp4 2\r\ngone.mp4 1", []),
        ("lists/a.lst", "wide\\4.mp4\nlong one.mp4\ngone.mp4", ["--root", "videos"]),
        ("a.csv", "video_id,label,class\n4,a,b\nlong one,a,b\ngone.mp4,a,b", []),
        ("a.csv", "x,y\n1,4.mp4\n2,long one.mp4\n3,gone.mp4", ["--set", "data.columns.path=y"]),
        ("a.jsonl", '{"path": "4.mp4"}\n{"path": "long one.mp4"}\n{"path": "gone.mp4"}', []),
    ],
)
def test_a_list_gives_its_videos_in_its_order(folder, embed, monkeypatch, name, text, options):
    monkeypatch.chdir(folder)
    (folder / name).write_text(text.replace("{}", str(folder / "videos")))
    rows, complaints = embed(name, *options)
    expected, _ = embed("videos/wide/4.mp4", "videos/long one.mp4")
    assert rows.keys() == expected.keys() and rows["features"] == expected["features"]
    assert [video.removeprefix("videos/") for video in rows["video"]] == expected["video"]
    assert complaints == "Left out: gone.mp4 (missing)\n"


def test_a_table_of_times_gives_spans_and_their_windows(folder, tiny, embed):
    table, file = folder / "videos/times.csv", folder / "videos/long one.mp4"
    table.write_text("video,start,end\nlong one.mp4,0:05,7\nlong one.mp4,1,4\nwide/0.mp4,,\n")
    rows, _ = embed(table)
    assert (rows["start"], rows["end"]) == ([5, 1, 0], [7, 4, pytest.approx(0.3)])
    expected = load_encoder(tiny).embed([(file, 5, 7), (file, 1, 4), folder / "videos/wide/0.mp4"])
    np.testing.assert_allclose(rows["features"], expected, 1e-4, 1e-5)

    (rows, _), (whole, _) = embed(table, "--every", 1), embed(file, "--every", 1)
    assert rows["start"] == [5, 6, 1, 2, 3, 0]
    assert rows["features"][:5] == [whole["features"][start] for start in (5, 6, 1, 2, 3)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("video,start,end\nlong one.mp4,1,2\nlong one.mp4,4,3", [], "line 3"),
        ("video,start,end\nlong one.mp4,1,20", [], "line 2"),
        ("elsewhere.mp4", [], "--root"),
        ("long one.mp4", ["--set", "data.split=2"], "--set takes only"),
        ("", [], "empty"),
    ],
)
def test_a_bad_list_is_refused(folder, tiny, csj, text, options, message):
    (table := folder / "videos/a.csv").write_text(text)
    assert message in csj("embed", tiny, table, "-o", folder / "f.pq", *options, code=2).err


def test_settings_for_a_list_need_one(folder, tiny, csj):
    command = ["embed", tiny, folder / "videos", "-o", folder / "f.pq", "--root", folder]
    assert "no list is given" in csj(*command, code=2).err


def test_predict_takes_files_folders_and_lists(folder, output, csj, monkeypatch):
    monkeypatch.chdir(folder / "videos")
    (folder / "videos/a.csv").write_text("video,start,end\nlong one.mp4,2,3\ngone.mp4,0,1\n")
    printed = csj("predict", output, "wide/2.mp4", "wide", "a.csv", "--json", code=2)
    answers = json.loads(printed.out)
    assert len(answers) == 9 and answers[0] in answers[1:7]
    assert answers[7]["video"] == "gone.mp4" and "missing" in answers[7]["error"]
    assert (answers[8]["start"], answers[8]["end"], len(answers[8]["classes"])) == (2, 3, 2)


@pytest.mark.parametrize("given", [".", "frames", "a.txt"])
def test_folders_of_frames_take_their_rate_from_a_setting(tmp_path, tiny, csj, embed, given):
    (frames := tmp_path / "videos/frames").mkdir(parents=True)
    for number in range(30):
        Image.new("RGB", (40, 40), 8 * number).save(frames / f"{number:05}.jpg")
    (frames.parent / "a.txt").write_text("frames\n")
    rows, _ = embed(frames.parent / given, "--every", 1, "--set", "data.folder_fps=10")
    assert (rows["video"], rows["end"]) == (["frames"] * 3, [1, 2, 3])
    found = csj("search", tiny, tmp_path / "f.pq", frames, "--at", 2.5, "--json").out
    assert json.loads(found)[0]["end"] == 3
