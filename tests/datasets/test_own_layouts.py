import os

import pytest

from csj_ray.config.data import DataConfig
from csj_ray.datasets import find_videos, open_dataset
from csj_ray.errors import UserError

PLAIN = "a/one 1.mp4 10\nb/twö.mp4 2\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "  \r\n\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("/", "\\"),
        PLAIN.replace(" ", "\xa0").replace("ö", "o\u0308"),
        PLAIN.replace("mp4 ", "AVI\t"),
        PLAIN.replace(".mp4", ""),
        "My videos\npath label\n# as of May\n" + PLAIN,
        "./b/twö.mp4, 2.0\n../videos/a/one 1.mp4,010".replace("./b", "./videos/b"),
        '"a/one 1.mp4";"10";\n;;\n"b/twö.mp4";"2";',
        "My videos;;\nNo.;Label;File name\n1;10;a/one 1.mp4\n2;2;b/twö.mp4",
        "{root}/videos/a/one 1.mp4,10\n{root}/videos/b/twö.mp4,2",
    ],
)
def test_a_list_as_people_save_it(site, content):
    site.videos("videos/a/one 1.mp4", "videos/b/twö.mp4", "videos/unlisted.mp4")
    site.write("train.txt", content.format(root=site.folder))
    assert site.read() == {"train": {"videos/a/one 1.mp4": "10", "videos/b/twö.mp4": "2"}}
    assert site.open().classes == ("2", "10")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.encode("cp1252"), "line 2, is not UTF-8"),
        (PLAIN.encode("utf-16"), "line 1, is not UTF-8"),
        ("a.mp4 1\n\nb.mp4", "line 3: 'b.mp4' has no label"),
        ("a.mp4 1\nb.mp4 run", "line 2: .* numbers or names"),
        ("a.mp4 Run\nb.mp4 run", "line 2: .* another way"),
        ("a.mp4 300 1", "is read as PATH FRAMES LABEL, but gives 300 frames"),
        ("a.mp4 1\nb.mp4 2\nb.mp4 1 2", "line 3: .* neither one whole number"),
        ("a.mp4,run,train", "line 1: .* one label"),
        ("a.mp4 1\nTotal 1", "line 2"),
        ("path,label,split\na.mp4,run,dev", "line 2: .* split 'dev'"),
        ("path,label,class\na.mp4,1,run", "line 1: .* two label columns"),
        ('path,label\na.mp4,"high\njump"', "line 2: .* quote"),
        ("", "is empty"),
    ],
)
def test_a_doubtful_list_is_refused_by_line(site, content, message):
    site.videos("a.mp4", "b.mp4")
    site.write("train.txt", content)
    with pytest.raises(UserError, match=rf"train\.txt,? {message}"):
        site.open()


def test_one_table_may_hold_every_split(site):
    site.videos("a, b.mp4", "c.mp4")
    site.write("x/any.csv", 'video,class,split\n"a, b.mp4",high jump,Training\nc,run,val')
    expected = {"train": {"a, b.mp4": "high jump"}, "val": {"c.mp4": "run"}}
    assert site.read(annotations="x/any.csv") == expected


def test_splits_that_reuse_names_keep_to_their_own_folders(site):
    site.videos("videos_train/a/1.mp4", "videos_train/b/1.mp4", "videos_val/a/1.mp4")
    for split in ("train", "val"):
        site.write(f"{split}_list.txt", "a/1.mp4 0\nb/1.mp4 1")
    assert site.read() == {
        "train": {"videos_train/a/1.mp4": "0", "videos_train/b/1.mp4": "1"},
        "val": {"videos_val/a/1.mp4": "0"},
    }
    (site.folder / "videos_val").delete()
    with pytest.raises(
        UserError, match=r"val_list\.txt is found only as the videos of .*train_list"
    ):
        site.open()
    site.write("train_list.txt", "a/1.mp4 0")
    site.write("val_list.txt", "b/1.mp4 1")
    assert site.read()["val"] == {"videos_train/b/1.mp4": "1"}


def test_bare_names_are_found_in_class_folders(site):
    site.videos("a/1.mp4", "b/2.mp4", "c/3.mp4")
    site.write("train.csv", "1.mp4,0\n2.mp4,1\n3.avi,2")
    assert site.read() == {"train": {"a/1.mp4": "0", "b/2.mp4": "1", "c/3.mp4": "2"}}


def test_two_copies_of_the_listed_videos_are_refused(site):
    site.videos("large/a.mp4", "small/a.mp4")
    site.write("train.txt", "a.mp4 0")
    with pytest.raises(UserError, match=r"could start from .*large/ or from .*small/"):
        site.open()
    assert site.read("small", dataset="list") == {"train": {"a.mp4": "0"}}


def test_class_folders_with_and_without_splits(site):
    site.videos(
        "set/train/b/1.mp4", "set/train/a/deep/1.mp4", "set/Valid/b/2.mp4", "set/test/3.mp4"
    )
    site.write("set/corrupt_list.txt", "set/train/b/1.mp4")
    assert site.read() == {
        "train": {"set/train/a/deep/1.mp4": "a", "set/train/b/1.mp4": "b"},
        "val": {"set/Valid/b/2.mp4": "b"},
        "test": {"set/test/3.mp4": None},
    }
    assert site.read("set/train") == {"train": {"a/deep/1.mp4": "a", "b/1.mp4": "b"}}


def test_a_plain_folder_has_no_labels(site):
    site.videos("b.MOV", "a/c.mp4", ".hidden.mp4", ".trash/d.mp4", "test_day.mp4")
    site.write("test_day.txt", "a caption of test_day.mp4")
    assert site.read() == {"train": dict.fromkeys(["a/c.mp4", "b.MOV", "test_day.mp4"])}
    with pytest.raises(UserError, match="no labelled videos"):
        site.open().scored_videos()
    with pytest.raises(UserError, match="no 'test' split"):
        site.open().videos("test")
    with pytest.raises(UserError, match=r"'b\.MOV' .* not in a class folder"):
        site.open(dataset="classes")


def test_finding_videos_names_those_that_cannot_be_opened(site):
    site.videos("a/good.mp4", os.fsdecode(b"a/caf\xe9.mp4"))
    os.symlink("nowhere", f"{site.folder}/link.mp4")  # noqa: PTH211
    found = find_videos(site.folder, site.cache)
    assert found.names.to_pylist() == ["a/good.mp4"]
    assert [problem.path for problem in found.left_out] == ["a/caf\\xe9.mp4", "link.mp4"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"root": "absent"}, "absent does not exist"),
        ({"root": "a.mp4"}, "is a file"),
        ({"root": "notes"}, "no videos in"),
        ({"dataset": "ufc101"}, "did you mean 'ucf101'"),
        ({"dataset": "hmdb51"}, "no lists for the dataset 'hmdb51'"),
        ({"dataset": "toy"}, "is generated"),
        ({"annotations": "absent"}, "absent do not exist"),
        ({"split": 2}, "no split 2"),
        ({"max_missing": 5}, "from 0 to 1"),
    ],
)
def test_bad_settings_are_refused(site, settings, message):
    site.videos("a.mp4")
    site.write("notes/readme.txt", "hello")
    with pytest.raises(UserError, match=message):
        site.open(**settings)


def test_the_cache_may_not_be_in_the_dataset(site):
    site.videos("a.mp4")
    with pytest.raises(UserError, match="never written to"):
        open_dataset(DataConfig(str(site.folder)), site.folder / "cache")
