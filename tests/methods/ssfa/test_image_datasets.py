"""Each reader, through the node that decodes its dataset."""

import shutil

import numpy as np
import pytest
from PIL import Image

from csj_ray.config.data import DataConfig
from csj_ray.config.validation import WholeConfig
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.config import ImagesConfig
from csj_ray.methods.ssfa.images import node as images
from csj_ray.methods.ssfa.images.layouts import open_images
from csj_ray.methods.ssfa.images.pictures import squared
from csj_ray.methods.ssfa.images.sequences import ImageSequences
from csj_ray.nodes.job import Job
from csj_ray.storage import Location, user_cache
from csj_ray.training.worker import Worker
from csj_ray.video import FrameSpec, load_frames
from tests.methods.ssfa.downloads import noise, save, sun397
from tests.running import recipe_file, run


@pytest.fixture
def decode(tmp_path_factory):
    def decode(root, dataset="auto", **settings):
        folder = Location.of(tmp_path_factory.mktemp("node"))
        config = WholeConfig(
            data=DataConfig(root and str(root), dataset), images=ImagesConfig(**settings)
        )
        data = open_images(config.data, user_cache())
        images.run(Job("n", "stills", config, folder, folder, user_cache(), data), Worker())
        return ImageSequences.open(folder)

    return decode


def pixels(sequences):
    return [sequence.read(np.arange(sequence.frames)) for sequence in sequences]


def test_norb_gives_half_turns_of_the_first_camera(roots, decode):
    sequences = decode(roots["norb"], size=96, grey=True)
    training, test = sequences.splits(None)
    assert (len(training), len(test), sequences.classes[:2]) == (8, 4, ["animal", "human"])
    for frames, label in zip(pixels(sequences), sequences.column("label"), strict=True):
        category, toy, _, azimuth, _ = frames[:, 0, :5, 0].T
        assert set(category) == {label} and len(set(toy)) == 1
        assert azimuth.tolist() in (list(range(0, 18, 2)), list(range(18, 36, 2)))
    toys = [{tuple(f[0, 0, :2, 0]) for f in pixels(part)} for part in sequences.splits(0.5)]
    assert list(map(len, toys)) == [2, 2] and not toys[0] & toys[1]


def test_cifar100_gives_fine_labels_and_upright_colour(roots, decode):
    sequences = decode(roots["cifar100"])
    assert sequences.classes == ["apple", "aquarium_fish", "baby"]
    assert (
        sequences.column("label").tolist() == [0, 1, 2] * 4 and len(sequences.splits(None)[1]) == 3
    )
    assert [frames[0, 3, 7].tolist() for frames in pixels(sequences)] == [
        [3, 7, n] for n in range(12)
    ]


def test_kitti_gives_one_cameras_whole_drives(roots, decode):
    sequences = decode(roots["kitti"], grey=True, aspect=None)
    assert list(map(len, sequences.splits(None))) == [2, 1] and not sequences.classes
    for frames in pixels(sequences):
        assert (frames.mean((1, 2, 3)) // 20).tolist() == list(range(12))


def test_sun397_is_cropped_to_kittis_shape(roots, decode):
    sequences = decode(roots["sun397"], grey=True, aspect=3.312)
    assert sequences.classes == ["abbey", "bow_window/indoor", "bow_window/outdoor"]
    test = sequences.splits(None)[1]
    assert [np.unique(frames).tolist() for frames in pixels(test)] == [[3], [53], [103]]
    assert test.column("label").tolist() == [0, 1, 2]


def test_voc_gives_square_boxes_of_people_with_one_action(roots, decode):
    sequences = decode(roots["voc_actions"], size=20)
    test = sequences.splits(None)[1]
    assert [sequences.classes[label] for label in test.column("label")] == ["walking", "jumping"]
    corners = [[f[0, 0, 0].tolist(), f[0, -1, -1].tolist()] for f in pixels(test)]
    assert corners == [[[4, 5, 3], [23, 24, 3]], [[0, 40, 3], [19, 59, 3]]]
    assert squared((0, 0, 10, 50), 20, 50) == (-20, 0, 30, 50)  # wider than the image
    kept, held = sequences.splits(0.3)
    assert len(held) == 2 and not set(kept.column("group")) & set(held.column("group"))


def test_videos_are_resampled_and_cropped_to_their_centres(toy, decode):
    sequences, test = decode(None, "toy", size=48), toy.videos("test")
    scored = sequences.splits(None)[1]
    assert scored.column("name").tolist() == test.names.to_pylist()
    every_third = load_frames(test.videos([0])[0], FrameSpec(48, fps=None), range(0, 48, 3))
    assert np.array_equal(pixels(scored)[0], every_third[:, :, 8:56])


def test_folders_of_frames_keep_their_order_classes_and_source_videos(tmp_path, decode):
    for number, action in enumerate(("pour", "wave")):
        for clip in range(6):
            name = f"{action}/Film{clip // 2}_{action}_f_cm_np1_fr_med_{clip}"
            for frame in range(1, 12):
                colour = np.full((8, 8, 3), (frame, clip // 2, 6 * number + clip), np.uint8)
                save(tmp_path / name / f"img{frame}.png", colour)
    with pytest.raises(UserError, match="'frames' if each of those is a video"):
        decode(tmp_path)
    sequences = decode(tmp_path, "frames")
    assert sequences.classes == ["pour", "wave"]
    assert all(frames[:, 0, 0, 0].tolist() == list(range(1, 12)) for frames in pixels(sequences))
    test = sequences.splits(None)[1]
    assert len(test) == 4 and len(set(test.column("group"))) == 2
    assert not decode(tmp_path / "pour", "frames").classes


def test_images_as_people_save_them_equal_clean_ones(tmp_path, decode):
    grey, turned = noise(0, 8, 8), Image.Exif()
    turned[0x0112] = 6  # to be shown a quarter turn clockwise
    save(tmp_path / "train/a/clean.png", grey)
    save(tmp_path / "train/a/deep.PNG", grey.astype(np.uint16) * 257)
    save(tmp_path / "train/b/phone.png", np.rot90(grey), exif=turned)
    save(tmp_path / "val/b/alpha.png", np.dstack([grey] * 3 + [np.full_like(grey, 255)]))
    (tmp_path / "train/a/._clean.png").write_bytes(b"a resource fork")
    (tmp_path / "train/a/cut.png").write_bytes((tmp_path / "train/a/clean.png").read_bytes()[:70])
    sequences = decode(tmp_path, size=8, grey=True)
    assert sequences.left_out == 1 and sequences.column("split").tolist() == [
        *["train"] * 3,
        "test",
    ]
    assert all(np.array_equal(frames[0, ..., 0], grey) for frames in pixels(sequences))


@pytest.mark.parametrize(
    ("name", "pattern", "is_cut", "message"),
    [
        ("norb", "*training-dat.mat", True, "training-dat.mat is cut short"),
        ("norb", "*testing-info.mat", False, "has no 'smallnorb-.-testing-info.mat'"),
        ("cifar100", "*/test.bin", True, "test.bin is cut short"),
        ("sun397", "*/Testing_01.txt", False, "has no 'Testing_01.txt'"),
        ("sun397", "SUN397/b/**/*.jpg", False, "6 of the 9 train entries .* .missing."),
        ("voc_actions", "**/*1.xml", True, "2012_000001.xml is missing or damaged"),
        ("kitti", "**/*07.png", True, "0000000007.png is not a whole image"),
        ("kitti", "**/image_00/data/*", False, "has nothing to train on"),
    ],
)
def test_a_damaged_download_is_named(name, pattern, is_cut, message, roots, decode, tmp_path):
    shutil.copytree(roots[name], tmp_path / "copy")
    for file in list((tmp_path / "copy").glob(pattern)):
        file.write_bytes(file.read_bytes()[:-60]) if is_cut else file.unlink()
    with pytest.raises(UserError, match=message):
        decode(tmp_path / "copy", name)


def test_a_changed_image_changes_the_fingerprint(tmp_path):
    def fingerprint():
        return open_images(DataConfig(str(tmp_path)), user_cache()).fingerprint

    save(tmp_path / "a/1.bmp", noise(0, 8, 8))
    save(tmp_path / "b/1.bmp", noise(1, 8, 8))
    before = fingerprint()
    assert fingerprint() == before
    save(tmp_path / "b/1.bmp", noise(2, 8, 8))
    assert fingerprint() != before


def test_an_image_that_never_was_there_is_no_reason_to_decode_again(tmp_path):
    sun397(root := tmp_path / "sun")
    image = min(root.glob("SUN397/b/**/*.jpg"))
    content = image.read_bytes()
    image.unlink()
    words = [recipe_file(tmp_path, {"stills": {"kind": "stills"}}), f"data.root={root}"]
    first, again = (run(tmp_path / "out", *words)["stills"] for _ in range(2))
    assert first["metrics"]["left_out"] == 1 and again["reused"]
    image.write_bytes(content)
    assert run(tmp_path / "out", *words)["stills"]["metrics"]["left_out"] == 0
