"""Folders of extracted frames are videos."""

import io
import os

import numpy as np
import pytest
from PIL import Image

from csj_ray.config.data import FOLDER_LABEL, ColumnsConfig, DataConfig
from csj_ray.errors import UserError
from csj_ray.evaluation.selection import Selection
from csj_ray.storage import Location
from csj_ray.video import (
    BrokenVideo,
    FrameCache,
    FrameSpec,
    load_frames,
    load_sound_frames,
    read_frames,
)
from tests.sites import Site
from tests.video.clips import picture, scan, worst_psnr

SPEC = FrameSpec(48, fps=None)


@pytest.fixture
def site(tmp_path):
    return Site(Location.of(tmp_path))


def extract(site, folder, pattern="img_%05d.jpg", numbers=range(1, 13), size=(48, 64), scene=0):
    """Returns the frames as Pillow reads them."""
    frames, kind = [], Image.registered_extensions()["." + pattern.split(".")[-1].lower()]
    for number in numbers:
        Image.fromarray(picture(number + scene, *size)).save(data := io.BytesIO(), kind)
        site.write(f"{folder}/{pattern % number}", data.getvalue())
        frames.append(np.asarray(Image.open(data)))
    return np.stack(frames)


@pytest.mark.parametrize(
    ("pattern", "numbers"),
    [
        ("img_%05d.jpg", range(1, 13)),
        ("%d.png", range(12)),
        ("take 2 (100%%)_%03d.JPEG", range(95, 155, 5)),
        ("frame%d.bmp", range(5, 17)),
    ],
)
def test_frames_come_in_the_order_of_their_numbers(site, pattern, numbers):
    expected, wanted = extract(site, "a", pattern, numbers), [11, 0, 9, 2, 9]
    site.write(f"a/._{pattern % 1}", "what macOS adds")
    extract(site, "a", "flow_x_%05d.jpg", range(2))
    assert scan(site.folder / "a").info.frames == 12
    assert worst_psnr(read_frames(site.folder / "a", wanted), expected[wanted]) > 30


def test_a_missing_or_cut_picture_is_a_lost_frame(site, tmp_path):
    extract(site, "a")
    (tmp_path / "data/a/img_00003.jpg").unlink()
    os.truncate(tmp_path / "data/a/img_00007.jpg", 800)
    is_sound = load_sound_frames(scan(site.folder / "a"), SPEC, range(12))[1]
    assert np.flatnonzero(~is_sound).tolist() == [2, 6]


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"pattern": "depth_%05d.jpg"}, "several series"),
        ({"numbers": [13], "size": (32, 32)}, "differ in size"),
        ({"numbers": [500]}, "most numbers are missing"),
    ],
)
def test_pictures_that_are_not_one_video_are_refused(site, more, reason):
    extract(site, "a")
    extract(site, "a", **more)
    with pytest.raises(BrokenVideo, match=reason):
        scan(site.folder / "a")


@pytest.mark.parametrize("row", ["{0} 12 {1}", "{0} {1}", "{2}/frames/{0}/,12"])
def test_the_lists_of_mmaction2_and_dpc(site, row):
    names = {"train": ["run/a", "sit/b"], "test": ["run/c", "sit/d"]}
    for split, folders in names.items():
        for folder in folders:
            extract(site, f"frames/{folder}", scene=ord(folder[-1]))
        rows = (row.format(folder, label, site.folder) for label, folder in enumerate(folders))
        site.write(f"{split}.{'csv' if ',' in row else 'txt'}", "\n".join(rows))
    is_unlabelled = "{1}" not in row
    settings = {"columns": ColumnsConfig(label=FOLDER_LABEL)} if is_unlabelled else {}
    for split, found in site.read(**settings).items():
        assert list(found) == [f"frames/{folder}" for folder in names[split]]
        assert list(found.values()) == (["run", "sit"] if is_unlabelled else ["0", "1"])


def test_official_lists_find_the_folders_of_their_videos(site):
    site.write("classInd.txt", "1 Run\n")
    for scene, (name, label) in enumerate({"trainlist01": " 1", "testlist01": ""}.items()):
        extract(site, f"rawframes/Run/v_Run_g0{scene}_c01", scene=scene)
        site.write(f"{name}.txt", f"Run/v_Run_g0{scene}_c01.avi{label}\n")
    assert site.open().layout == "ucf101"
    assert site.read()["test"] == {"rawframes/Run/v_Run_g01_c01": "Run"}


def test_thumbnails_and_the_frames_of_a_file_that_is_there_are_not_videos(site):
    site.videos("a.mp4")
    for scene, folder in enumerate(("a", "thumbnails", "b")):
        extract(site, folder, scene=scene)
    dataset = site.open(test_share=0)
    assert dataset.splits["train"].names.to_pylist() == ["a.mp4", "b"]
    assert dataset.other_files == {"not a video (pictures)": 24}


def test_times_in_seconds_need_the_rate(site):
    expected = extract(site, "a")
    site.write("train.csv", "video,start,end,label\na,1,2,run\n")
    with pytest.raises(UserError, match=r"data\.folder_fps"):
        site.open(test_share=0)
    (span,) = site.open(test_share=0, folder_fps=4).splits["train"].videos([0])
    assert span.info.frames == 4 and worst_psnr(load_frames(span, SPEC, [0]), expected[4:5]) > 30


def test_a_folder_is_cached_and_a_changed_picture_is_noticed(site, tmp_path):
    extract(site, "a")
    (video,) = site.open().splits["train"].videos([0])
    cache = FrameCache(site.cache, SPEC)
    cache.build([video], say=len)
    direct = load_frames(video, SPEC, range(12))
    assert worst_psnr(load_frames(cache.attach(video), SPEC, range(12)), direct) >= 38
    extract(site, "a", numbers=[5], scene=50)
    os.utime(tmp_path / "data/a/img_00005.jpg", ns=(0, video.mtime + 10**9))
    with pytest.raises(BrokenVideo, match="changed"):
        load_frames(video, SPEC, [4])
    assert not cache.attach(*site.open().splits["train"].videos([0])).cached


def test_commands_take_a_folder_as_one_video_or_as_several(site, monkeypatch):
    monkeypatch.setenv("CSJ_CACHE", str(site.cache))
    extract(site, "a")
    extract(site, "b", scene=20)
    places = (site.folder / "a", site.folder)
    assert [len(Selection([str(place)], DataConfig())) for place in places] == [1, 2]
