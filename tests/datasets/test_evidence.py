"""What a dataset says of its splits is read, or refused by name, but never passed over."""

import pytest

from csj_ray.config.data import ColumnsConfig, SplitNames
from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.nodes.splits import labelled_videos, unlabelled_videos

SPLIT = {"train": {"1.mp4": "a", "2.mp4": "b"}, "test": {"3.mp4": "a"}}


def table(site, heading, values, name="labels.csv"):
    site.videos("1.mp4", "2.mp4", "3.mp4")
    rows = (f"{n}.mp4,{'ba'[n % 2]},{value}" for n, value in enumerate(values.split(), 1))
    site.write(name, "\n".join([f"path,label,{heading}", *rows]))


@pytest.mark.parametrize("heading", ["partition", "Phase", "fold", "Data Split", "usage"])
def test_a_column_of_splits_is_read_under_any_heading(site, heading):
    table(site, heading, "train Training TEST")
    assert site.read() == SPLIT
    assert site.open().account["notes"] == [f"columns of labels.csv: '{heading}' gives the split"]


@pytest.mark.parametrize(
    ("heading", "values", "test"),
    [
        ("fold", "0 1 2.0", 2),
        ("kfold", "0 1 2", 2),
        ("is_test", "False False True", True),
        ("usedForTesting", "no no yes", "yes"),
        ("x", "tr tr te", "te"),
        ("x", "train train dev", "dev"),
    ],
)
def test_other_values_are_refused_until_they_are_named(site, heading, values, test):
    table(site, heading, values)
    with pytest.raises(UserError, match=rf"column '{heading}'.*data\.names\.test.*columns\.split"):
        site.open()
    assert site.read(names=SplitNames(test=test)) == SPLIT
    unsplit = site.open(columns=ColumnsConfig(split="none")).account
    assert unsplit["origin"] == "held out" and f"not read: '{heading}'" in unsplit["notes"][0]


@pytest.mark.parametrize("heading", ["Group", "subj", "personUUID", "Patient Number", "group_key"])
def test_a_column_of_groups_is_read(site, heading):
    table(site, heading, "x X y")
    assert site.open(test_share=0).videos("train").sources.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("heading", "values", "is_doubtful"),
    [
        ("pid", "1 1 2", True),
        ("driverName", "x x y", True),
        ("clip_id", "1 2 3", False),
        ("verb_id", "1 2 1", False),  # it follows the class
    ],
)
def test_a_doubtful_column_matters_only_where_we_make_the_split(site, heading, values, is_doubtful):
    table(site, heading, values)
    assert f"not read: '{heading}'" in site.open(test_share=0).account["notes"][0]
    if is_doubtful:
        with pytest.raises(UserError, match=f"column '{heading}'"):
            site.open()
    else:
        assert site.open().origin == "held out"


def test_a_column_that_may_be_a_group_is_refused_until_it_is_settled(site):
    table(site, "Camera", "x x y")
    with pytest.raises(UserError, match=r"column 'Camera'.* data\.columns\.group=camera"):
        site.open()
    found = site.open(columns=ColumnsConfig(group="camera"), test_share=0).videos("train")
    assert found.sources.tolist() == [0, 0, 1]
    with pytest.raises(UserError, match="did you mean 'Camera'"):
        site.open(columns=ColumnsConfig(group="camra"))


def test_any_heading_can_be_named(site):
    site.videos("1.mp4", "2.mp4", "3.mp4")
    site.write("labels.csv", "where,what,how\n1.mp4,a,x\n2.mp4,b,x\n3.mp4,a,y")
    columns = ColumnsConfig("where", "what", "how")
    assert site.read(columns=columns, names=SplitNames(test="y")) == SPLIT


@pytest.mark.parametrize(
    ("name", "content", "sign"),
    [
        ("metadata.csv", "file,partition\na/1.mp4,train", "partition"),
        ("people.tsv", "file\tsubject\na/1.mp4\t7", "subject"),
        ("info.txt", "a/1.mp4 test", "test"),
        ("holdout.txt", "a/1.mp4 a", "holdout"),
        ("test_ids.txt", "2", "test"),
        ("meta.csv", "id,usage\n2,test", "test"),
        ("fold1.txt", "a/1.mp4 a", "fold"),
        ("meta.json", '{"1": {"subset": "testing"}}', "testing"),
        ("Splits.xlsx", "", "splits"),
    ],
)
def test_an_unread_file_that_keeps_videos_apart_is_refused(site, name, content, sign):
    site.videos("a/1.mp4", "b/2.mp4")
    site.write(name, content)
    with pytest.raises(UserError, match=rf"{name} is not read .*'{sign}'"):
        site.open()
    assert site.open(dataset="classes").account["unread_examples"] == [name]


@pytest.mark.parametrize(("content", "cause"), [("", "is empty"), ("Path,Label\r\n", "no rows")])
def test_a_table_that_lost_its_rows_is_not_replaced_by_the_folders(site, content, cause):
    site.videos("a/1.mp4", "b/2.mp4")
    site.write("labels.csv", content)
    with pytest.raises(UserError, match=f"labels.csv .*{cause}"):
        site.open()
    site.write("labels.csv", "a\nb\n")  # the names of the classes
    assert site.open().account["unread_examples"] == ["labels.csv"]


def test_other_files_are_named_and_notes_on_one_video_are_not(site):
    site.videos("a/1.mp4", "b/2.mp4")
    site.write("a/1.info.json", '{"id": "1", "tags": ["test"]}')
    site.write("test_results.csv", "epoch,loss\n7,0.5")
    site.write("sizes.json", '{"1": 7}')
    assert site.open().account["unread_examples"] == ["sizes.json", "test_results.csv"]


def test_one_list_of_the_videos_in_split_folders_has_those_splits(site):
    site.videos("Train/1.mp4", "Train/2.mp4", "Test/3.mp4", "more/4.mp4")
    site.write("labels.csv", rows := "path,label\n1.mp4,a\n2.mp4,b\n3.mp4,a\n")
    assert site.read() == {
        "train": {"Train/1.mp4": "a", "Train/2.mp4": "b"},
        "test": {"Test/3.mp4": "a"},
    }
    site.write("labels.csv", rows + "4.mp4,b")
    with pytest.raises(UserError, match=r"line 5.*columns\.split=none"):
        site.open()
    assert site.open(columns=ColumnsConfig(split="none")).origin == "held out"


def test_splits_in_the_names_of_videos_or_in_the_place_of_labels_are_refused(site):
    site.videos("a/train_1.mp4", "b/train_2.mp4", "a/test_1.mp4")
    with pytest.raises(UserError, match=r"'test_1\.mp4'.*data\.test_share"):
        site.open()
    assert site.open(test_share=0.2).origin == "held out"
    site.write("labels.txt", "a/train_1.mp4 a train\na/test_1.mp4 a test")
    with pytest.raises(UserError, match=r"line 2.*path,label,split"):
        site.open()


@pytest.mark.parametrize(
    ("train", "scored", "split"),
    [
        ("train/High jump/1.mp4", "eval/High jump/2.mp4", "val"),
        ("train/High jump/1.mp4", "test/high_jump/2.mp4", "test"),
        ("TrainData/High jump/1.mp4", "TestData/High jump/2.mp4", "test"),
        ("High jump/train/1.mp4", "High jump/test/2.mp4", "test"),
    ],
)
def test_folders_that_are_plainly_splits(site, train, scored, split):
    site.videos(train, scored, "unlabelled/3.mp4")
    assert site.read() == {"train": {train: "High jump"}, split: {scored: "High jump"}}
    assert (site.open().scored_split, site.open().account["unlisted"]) == (split, 1)


@pytest.mark.parametrize(
    ("others", "named"),
    [
        (["train/a/1.mp4", "dev/a/2.mp4"], "dev"),
        (["train/a/1.mp4", "later/a/2.mp4"], "later"),
        (["train/a/1.mp4", "test/a/2.mp4", "later/a/3.mp4"], "later"),
    ],
)
def test_folders_that_may_be_splits_are_refused_until_they_are_named(site, others, named):
    site.videos(*others)
    with pytest.raises(UserError, match=rf"'{named}'.*data\.names"):
        site.open()
    assert site.read(names=SplitNames(val=named))["val"] == {others[-1]: "a"}


def test_folds_are_not_classes(site):
    site.videos("fold1/train/a/1.mp4", "fold1/test/a/2.mp4", "fold2/train/a/2.mp4")
    with pytest.raises(UserError, match=r"'fold\d' and 'fold\d'.*as the root"):
        site.open()


def test_train_may_be_a_class(site):
    site.videos("train/1.mp4", "bus/2.mp4")
    assert site.open().classes == ("bus", "train")


def test_a_scored_class_that_training_lacks_is_refused(site):
    site.videos("train/Archery/1.mp4", "train/Golf/2.mp4", "test/Archer/3.mp4")
    with pytest.raises(UserError, match=r"class 'Archer', .*did you mean 'Archery'"):
        labelled_videos(site.open(), Config())


@pytest.mark.parametrize("has_lists", [True, False])
def test_a_test_split_that_is_gone_is_not_replaced(site, has_lists):
    for split in ("train", "val", "test"):
        site.videos(f"{split}/a/{split}.mp4")
        if has_lists:
            site.write(f"{split}.txt", f"{split}/a/{split}.mp4 a")
    (site.folder / "test/a").delete()
    with pytest.raises(UserError, match=r"test .*data\.score_on=val"):
        site.open().scored_videos()
    assert site.open(score_on="val").scored_videos().names.to_pylist() == ["val/a/val.mp4"]


def test_kinetics_is_scored_on_val(site):
    for letter, split in zip("abc", ("train", "val", "test"), strict=True):
        site.write(f"{split}.csv", f"label,youtube_id,time_start,time_end\nx,{letter * 11},0,10")
        site.videos(f"{letter * 11}.mp4")
    assert (site.open().scored_split, site.open(score_on="test").scored_split) == ("val", "test")


def test_overlap_of_the_users_lists_is_left_out_of_training(site):
    site.videos("a.mp4", "b.avi", "b.mp4", "c.mp4", "d.mp4", "e.mp4")
    site.film("f.mp4", 0)
    site.film("g.mp4", 0, scale=2)
    rows = "a.mp4,1,train\nb.avi,2,train\nc.mp4,3,train\ne.mp4,4,train\nf.mp4,5,train\n"
    rows += "a.mp4,6,test\nb.mp4,7,test\nd.mp4,3,test\nd.mp4,3,test\ng.mp4,8,test\n"
    site.write("list.csv", "path,group,split,label\n" + rows.replace("\n", ",x\n"))
    assert list(site.read()["train"]) == ["e.mp4", "f.mp4"] and len(site.open().splits["test"]) == 4
    assert site.open().account["passed_over"] == {
        "duplicate in both train and test": 2,
        "source in both train and test": 1,
    }
    assert list(site.read(find_copies=True)["train"]) == ["e.mp4"]
    assert "c.mp4" in site.read(columns=ColumnsConfig(group="none"))["train"]


def test_an_official_split_keeps_its_overlap_and_counts_it(site):
    site.videos("a.avi", "b.avi", content="same")
    site.videos("unused.avi")
    site.write("wave_test_split1.txt", "a.avi 1\nb.avi 2\nunused.avi 0")
    account = site.open(official=True).account
    assert (account["splits"], account["also_in_train"]) == ({"train": 1, "test": 1}, 1)
    assert (account["unlisted"], account["passed_over"]) == (0, {"in no list": 1})


def test_pretraining_takes_unlisted_videos_unless_they_are_related_to_scored_ones(site):
    for scene, name in enumerate(["1.mp4", "2.mp4", "3.mp4", "rest/new.mp4", "test/other.mp4"]):
        site.film(name, scene)
    for scene in range(3):
        site.film(f"small/{'xyz'[scene]}.mp4", scene, scale=2)
    site.write("train.txt", "1.mp4 a\n2.mp4 a")
    site.write("test.txt", "3.mp4 a")
    (videos,) = unlabelled_videos(site.open(), Config())
    assert videos.names.to_pylist() == [
        "1.mp4",
        "2.mp4",
        "rest/new.mp4",
        "small/x.mp4",
        "small/y.mp4",
    ]
    (videos,) = unlabelled_videos(site.open(), Config(evaluate_on="validation"))
    assert videos.names.to_pylist() in (
        ["1.mp4", "rest/new.mp4", "small/x.mp4"],
        ["2.mp4", "rest/new.mp4", "small/y.mp4"],
    )
    assert len(unlabelled_videos(site.open(unlisted=False), Config())[0]) == 2
