"""`csj embed --every`, and what `Encoder.embed` takes."""

import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

from csj_ray import load_encoder
from csj_ray.errors import UserError
from csj_ray.evaluation import decoding, unfinished, windows
from csj_ray.evaluation.encoder import Encoder
from csj_ray.evaluation.windows import Timeline
from tests.video.clips import scan, straight, write

STEPS = 2 * np.arange(4)


def plainly(encoder, file, starts):
    """The features of the clips that start at these frames, from a straight decode."""
    frames = straight(file, (36, 48))[:, 2:34, 8:40]
    with torch.no_grad():
        return encoder(frames[np.add.outer(starts, STEPS).clip(max=239)]).numpy()


def rows_in(file):
    return {name: np.array(cells) for name, cells in pq.read_table(file).to_pydict().items()}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that a short video has several of each."""
    for name, value in {
        "FRAMES_IN_A_PIECE": 3,
        "FRAMES_IN_A_STRETCH": 9,
        "PIECES_AHEAD": 2,
    }.items():
        monkeypatch.setattr(decoding, name, value)
    monkeypatch.setattr(windows, "MOST_INDICES", 200)


@pytest.mark.parametrize(
    ("options", "times", "starts"),
    [
        (["--every", 0.9], 0.9 * np.arange(9), 27 * np.arange(9)[:, None] + [10]),
        (
            ["--every", 2.1, "--clips", 3],
            2.1 * np.arange(4),
            63 * np.arange(4)[:, None] + [0, 28, 56],
        ),
        (["--every", 2 / 15], np.arange(59) * 2 / 15, 4 * np.arange(59)[:, None]),
        (["--every", "1:00"], [0], [[116]]),
    ],
)
def test_each_window_has_its_times_and_the_mean_of_its_clips(
    tiny, recording, csj, tmp_path, options, times, starts
):
    printed = csj("embed", tiny, recording, "-o", tmp_path / "f.parquet", *options)
    assert f"{len(times)} windows of 1 videos, and 0 left out" in printed.out
    rows, expected = (
        rows_in(tmp_path / "f.parquet"),
        plainly(load_encoder(tiny), recording, np.ravel(starts)),
    )
    assert set(rows["video"]) == {"long.mp4"}
    np.testing.assert_allclose(rows["start"], times, atol=1e-6)
    assert rows["end"][-1] == 8 and (rows["end"][:-1] >= rows["start"][1:]).all()
    expected = expected.reshape(*np.shape(starts), -1).mean(1)
    compared = slice(max(len(times) - 1, 1))  # the last window has another length
    np.testing.assert_allclose(rows["features"][compared], expected[compared], 1e-4, 1e-5)


def test_windows_go_by_time_where_the_rate_varies(tiny, tmp_path):
    file = write(tmp_path / "a.mp4", times=[*range(60), *range(60, 240, 6)])
    clip = replace(load_encoder(tiny).clip, frames=1, fps=None)
    (rows,) = Timeline(scan(file), clip).windows(0, 2, 1)
    np.testing.assert_allclose(rows.clips[:, 0], [29.5, 64.5, 74.5, 84.5], atol=0.5)


@pytest.mark.parametrize("can_seek", [True, False])
def test_each_frame_is_decoded_and_encoded_once_and_few_are_held(
    tiny, recording, monkeypatch, can_seek
):
    encoder, video, decoded, ahead = load_encoder(tiny), scan(recording), [], []
    video = video if can_seek else replace(video, info=replace(video.info, starts=b""))
    decode, per_frame, sizes = decoding.decode, encoder.backbone.per_frame, []

    def counting(video, wanted, size):
        for number, picture in zip(wanted, decode(video, wanted, size), strict=True):
            decoded.append(number)
            yield picture

    monkeypatch.setattr(decoding, "decode", counting)
    monkeypatch.setattr("csj_ray.evaluation.threads.THREADS", 2)
    monkeypatch.setattr(windows, "MOST_INDICES", 10_000)
    monkeypatch.setattr(encoder, "_pass_sizes", lambda: (2, 4))
    encoder.backbone.per_frame = lambda frames: sizes.append(len(frames)) or per_frame(frames)
    for rows, places, _ in encoder.encode_rows(
        Timeline(video, encoder.clip).windows(0, 1 / 15, 1), {}
    ):
        ahead.append(len(decoded) - rows.clips[places[-1], -1] // 2)
    assert sorted(decoded) == list(range(0, 240, 2)) and sum(sizes) == 120
    assert max(ahead) < 40


def test_damage_costs_only_the_windows_that_need_those_frames(
    tiny, recording, csj, tmp_path, monkeypatch
):
    command, decode = ["embed", tiny, recording, "-o", file := tmp_path / "f.pq"], decoding.decode
    csj(*command, "--every", 1)
    sound = rows_in(file)

    def damaged(video, wanted, size):
        for number, picture in zip(wanted, decode(video, wanted, size), strict=True):
            yield None if 60 <= number < 120 or number > 220 else picture

    monkeypatch.setattr(decoding, "decode", damaged)
    assert "long.mp4 (3 of its 8 windows: damaged frames)" in csj(*command, "--every", 1).err
    for name, cells in rows_in(file).items():
        np.testing.assert_array_equal(cells, sound[name][[0, 1, 4, 5, 6]])
    assert "some of its clips" in csj(*command, "--clips", 5).err
    expected = plainly(load_encoder(tiny), recording, [0, 174]).mean(0)  # of 0, 58, 116, 174, 232
    np.testing.assert_allclose(rows_in(file)["features"][0], expected, 1e-4, 1e-5)


@pytest.mark.parametrize("options", [["--every", 0.5], ["--clips", 2]])
@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupted_run_goes_on_and_gives_the_same_file(
    tiny, recording, videos, csj, tmp_path, monkeypatch, options, is_killed
):
    folder = shutil.copytree(videos / "wide", tmp_path / "videos")
    shutil.copy(recording, folder / "1.mp4")
    command, encode = ["embed", tiny, folder, *options, "-o"], Encoder.encode_rows
    computed, most = [], 4

    def interrupted(*arguments):
        for found in encode(*arguments):
            if len(computed) == most:
                if is_killed:
                    monkeypatch.setattr(unfinished.Unfinished, "save", lambda self: None)
                raise KeyboardInterrupt
            computed.append(len(found[1]))
            yield found

    monkeypatch.setattr(unfinished, "SAVE_EVERY_S", 0 if is_killed else 1000)
    monkeypatch.setattr(Encoder, "_pass_sizes", lambda self: (2, 4))
    monkeypatch.setattr(Encoder, "encode_rows", interrupted)
    save = unfinished.Unfinished.save
    csj(*command, tmp_path / "out/f.pq", code=130)
    assert not (tmp_path / "out/f.pq").exists()

    monkeypatch.setattr(unfinished.Unfinished, "save", save)
    shutil.copy(folder / "8.mp4", folder / "0.mp4")  # its one row is now stale
    reused, most = sum(computed) - 1, None
    computed.clear()
    assert f"{reused} of its rows are from" in csj(*command, tmp_path / "out/f.pq").out
    assert sum(computed) + reused == len(pq.read_table(tmp_path / "out/f.pq"))
    csj(*command, tmp_path / "fresh.pq")
    assert (tmp_path / "out/f.pq").read_bytes() == (tmp_path / "fresh.pq").read_bytes()
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["f.pq"]


def test_rows_made_with_other_settings_are_not_reused(tiny, recording, csj, tmp_path, monkeypatch):
    command = ["embed", tiny, recording, "-o", tmp_path / "f.pq", "--every"]
    with monkeypatch.context() as patch:
        patch.setattr(unfinished.Unfinished, "delete", lambda self: None)
        csj(*command, 1)
        assert "interrupted" not in csj(*command, 2).out + csj(*command, 1, "--clips", 2).out
    assert "8 of its rows" in csj(*command, 1).out


@pytest.mark.parametrize("every", ["0", "-1", "nan", "inf", "soon", "1:-5", ""])
def test_a_bad_interval_is_refused(tiny, recording, csj, tmp_path, every):
    with pytest.raises(SystemExit):
        csj("embed", tiny, recording, "-o", tmp_path / "f.pq", f"--every={every}")


def test_the_encoder_embeds_lists_spans_and_frames(tiny, recording, video):
    encoder, frames = load_encoder(tiny), straight(recording)
    span = plainly(encoder, recording, [60, 86, 112]).mean(0)
    given = [video, recording, frames[60:120], torch.from_numpy(frames[60:120])]
    found = encoder.embed(given, clips=3)
    assert torch.equal(found, torch.stack([encoder.embed(each, 3) for each in given]))
    small = np.stack([Image.fromarray(f).resize((48, 36), Image.BILINEAR) for f in frames])
    expected = encoder(small[np.add.outer([60, 86, 112], STEPS), 2:34, 8:40]).detach().mean(0)
    np.testing.assert_allclose(found[2], expected, atol=0.02 * span.max())  # scalers round apart
    assert torch.equal(found[2], found[3])
    assert torch.equal(encoder.embed(frames[60:120].repeat(2, 0), 3, fps=60), found[2])
    assert torch.equal(encoder.embed(np.array([str(video)]), 3), found[:1])
    np.testing.assert_allclose(encoder.embed((recording, 2, 4.0), 3), span, 1e-4, 1e-5)
    assert torch.equal(encoder.embed([(recording, 0, 8), video], 3), found[[1, 0]])
    assert encoder.embed([]).shape == (0, found.shape[1])


def test_the_encoder_refuses_what_is_not_a_video(tiny, recording):
    encoder, frames = load_encoder(tiny), np.zeros((5, 40, 40, 3), np.uint8)
    for wrong in (frames / 255, frames[0], frames[:0], frames.transpose(0, 3, 1, 2), list(frames)):
        with pytest.raises(UserError, match="uint8 RGB"):
            encoder.embed(wrong)
    for arguments in [([recording, 3],), (recording, 0), (recording, 3, 25), (frames, 3, 0)]:
        with pytest.raises(UserError):
            encoder.embed(*arguments)
    for start, end in [(-1, 2), (3, 2), (2, 2), (7, 9), (8.1, 8.2), (0, np.nan)]:
        with pytest.raises(UserError, match="has no span"):
            encoder.embed((recording, start, end))


def test_passes_side_by_side_give_the_same_file(tiny, recording, csj, tmp_path):
    threads = torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            csj("embed", tiny, recording, "--every", 0.1, "-o", tmp_path / f"{count}.pq")
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    assert (tmp_path / "1.pq").read_bytes() == (tmp_path / "3.pq").read_bytes()
