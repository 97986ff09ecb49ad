import numpy as np
import pytest

from csj_ray.config.data import DataConfig
from csj_ray.config.validation import WholeConfig
from csj_ray.datasets.toy import encode
from csj_ray.errors import UserError
from csj_ray.storage import Location, user_cache
from csj_ray.tasks.segmentation.data.frame_labels import Runs, read_frame_labels, read_runs
from csj_ray.tasks.segmentation.data.layouts import read_bundle, read_mapping
from csj_ray.tasks.segmentation.data.long_videos import open_long_videos
from csj_ray.tasks.segmentation.splits import long_videos


def saved(path, content):
    file = Location.of(path)
    file.write_bytes(content if isinstance(content, bytes) else content.encode(), durable=False)
    return file


def opened(root, **settings):
    return open_long_videos(DataConfig(str(root), **settings), user_cache())


@pytest.mark.parametrize(
    "text",
    [
        "SIL\nSIL\ncut\nSIL",
        '\ufeffSIL\r\nSIL \r\n"cut",\r\nSIL\r\n\r\n',
        "### Frame level recognition: ###\nSIL SIL cut SIL",
        "### Frame level recognition: ###\r\nSIL SIL\t cut SIL \r\n",
        "1-2 SIL \n3-3 cut \n4-4 SIL \n",
        "frames\tlabel\n0-1\tSIL\n2-2\tSIL\n3-2\tstir\n3-3\tcut\n4-4\tSIL\n",
    ],
)
def test_every_form_of_labels_reads_alike(tmp_path, text):
    assert read_frame_labels(saved(tmp_path / "a", text)) == ["SIL", "SIL", "cut", "SIL"]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_runs, "a\na\ncut bun\n", "line 3: 'cut bun' is not one label"),
        (read_runs, "1-5 a\n9-12 b\n", "line 2.*does not start where"),
        (read_runs, "1-5 a\n6-2 b\n", "line 2.*ends before"),
        (read_runs, "1-999999999 a\n", "goes past frame"),
        (read_runs, "\n", "is empty"),
        (read_runs, "a\n".encode("utf-16"), "UTF-8"),
        (read_mapping, "0 a\n1 a\n", "line 2.*repeats a label"),
        (read_bundle, "a.txt\nb\n", "line 2.*ending in .txt"),
    ],
)
def test_a_faulty_file_is_refused_by_line(tmp_path, read, text, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path / "a", text))


def test_mappings_and_bundles_as_people_save_them(tmp_path):
    assert read_mapping(saved(tmp_path / "m", "id;label\r\n10;c\r\n2;b\r\n0;a")) == ("a", "b", "c")
    bundle = saved(tmp_path / "b", "#bundle\n./data/groundTruth/b.txt\r\na 1.txt\nb.txt\n")
    assert read_bundle(bundle) == ["a 1", "b"]


def test_the_real_breakfast_labels_are_in_its_mapping(real_data):
    folder = Location.of(real_data / "segmentation/breakfast")
    classes = read_mapping(folder / "mapping.txt")
    labels = {k for file in (folder / "groundTruth").children() for k in read_runs(file).labels}
    assert len(classes) == 48 and "SIL" in labels and labels <= set(classes)


@pytest.fixture
def breakfast(tmp_path):
    root = tmp_path / "BreakfastII_15fps_qvga_sync"
    paths = ["P03/cam01/P03_tea", "P03/stereo/P03_tea_ch0", "P03/stereo/P03_tea_ch1"]
    paths += [f"P{n}/{camera}/P{n}_milk" for n in (16, 42) for camera in ("cam01", "webcam02")]
    for number, path in enumerate(paths):
        saved(root / f"{path}.avi", encode(np.full((20, 16, 16, 3), 30 * number, np.uint8)))
        saved(root / f"{path}.avi.labels", "1-5 SIL \n6-18 walk_in \n")
    return root


def test_breakfast_is_read_as_downloaded(breakfast):
    dataset = opened(breakfast)
    assert dataset.videos("test").titles == ["P03_cam01_P03_tea", "P03_stereo01_P03_tea"]
    assert dataset.videos("test").truths["P03_cam01_P03_tea"] == Runs(("SIL", "walk_in"), (5, 18))
    assert len(dataset.videos("train")) == 4
    assert opened(breakfast, split=2).videos("test").titles[0] == "P16_cam01_P16_milk"
    for side in long_videos(dataset, WholeConfig(evaluate_on="validation")):
        assert len(side) == 2 and len({name[:3] for name in side.titles}) == 1


def test_breakfasts_coarse_annotations_come_first(breakfast):
    for name in ("P03_stereo01_P03_tea", "P16_cam01_P16_milk", "P16_cam02_P16_milk"):
        saved(breakfast.parent / f"segmentation_coarse/tea/{name}.txt", "1-20 pour\n")
    dataset = opened(breakfast, max_missing=0.5)
    assert dataset.classes == ("pour",)
    assert dataset.videos("test").names.to_pylist() == ["P03/stereo/P03_tea_ch0.avi"]
    assert [lost.path for lost in dataset.videos("train").left_out] == ["P16_cam02_P16_milk"]


def test_a_large_mismatch_is_an_error(breakfast):
    saved(breakfast / "P16/cam01/P16_milk.avi.labels", "1-40 SIL\n")
    with pytest.raises(UserError, match=r"P16_milk\.avi has 20 frames, but its labels cover 40"):
        long_videos(opened(breakfast), WholeConfig())


def test_training_videos_are_drawn_by_the_seed(feature_set):
    def drawn(seed):
        config = WholeConfig(seed=seed)
        config.segmentation.train_videos = 3
        return long_videos(opened(feature_set), config)[0].titles

    assert len(drawn(0)) == 3 and drawn(0) == drawn(0) != drawn(1)


def test_the_fingerprint_follows_features_and_labels_wherever_they_are(feature_set):
    before = opened(feature_set).videos("train").fingerprint
    moved = feature_set.rename(feature_set.with_name("moved"))
    assert opened(moved).videos("train").fingerprint == before
    np.save(moved / "features/v0.npy", np.load(moved / "features/v0.npy") + 1)
    after = opened(moved).videos("train").fingerprint
    labels = moved / "groundTruth/v0.txt"
    labels.write_text(labels.read_text().replace("a\n", "b\n", 1))
    assert len({before, after, opened(moved).videos("train").fingerprint}) == 3


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("groundTruth/v0.txt", "a\nbb\n", "label 'bb', which mapping.txt lacks"),
        ("splits/test.split1.bundle", "v0.txt\n", "'v0' is in both"),
        ("splits/test.split1.bundle", "v99.txt\n", "no file of labels"),
        ("features/v0.npy", "text", "not a whole .npy"),
        ("features/v0.npy", np.full((4, 60), np.nan), "not finite"),
        ("features/v0.npy", np.zeros((5, 60)), r"v0.npy is \[5, 60\]"),
    ],
)
def test_a_faulty_dataset_is_refused(feature_set, path, content, message):
    (saved if isinstance(content, str) else np.save)(feature_set / path, content)
    with pytest.raises(UserError, match=message):
        opened(feature_set)
