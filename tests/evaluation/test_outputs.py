"""No command loses a user's file, or its own work."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from csj_ray import load_encoder
from csj_ray.errors import UserError
from csj_ray.evaluation import selection


@pytest.fixture
def commands(output, video, tmp_path):
    (tmp_path / "one").mkdir()
    shutil.copy(video, tmp_path / "one")
    return {
        "parquet": ["embed", output, tmp_path / "one", "--clips", 1],
        "safetensors": ["export", output],
        "png": ["show", "puzzle", video],
    }


@pytest.mark.parametrize("suffix", ["parquet", "safetensors", "png"])
def test_only_a_commands_own_file_is_replaced_without_force(commands, csj, tmp_path, suffix):
    (file := tmp_path / f"mine.{suffix}").write_text("a.mp4,a")
    assert "--force" in csj(*commands[suffix], "-o", file, code=2).err
    assert file.read_text() == "a.mp4,a"
    csj(*commands[suffix], "-o", file, "--force")
    assert file.stat().st_size > 100
    csj(*commands[suffix], "-o", file)


@pytest.mark.parametrize(
    ("suffix", "name"),
    [("parquet", "train.csv"), ("parquet", "f.NPY"), ("safetensors", "e.pt"), ("png", "a.jpg")],
)
def test_a_suffix_that_names_another_format_is_refused(commands, csj, tmp_path, suffix, name):
    assert f".{suffix}" in csj(*commands[suffix], "-o", tmp_path / name, "--force", code=2).err
    assert not (tmp_path / name).exists()


def test_an_export_never_replaces_its_source(node, csj):
    file = node("pretrain") / "encoder.safetensors"
    assert "names an input" in csj("export", file, "-o", file, "--force", code=2).err


def test_embed_goes_on_without_a_video_that_vanishes(output, videos, csj, tmp_path, monkeypatch):
    folder, find = shutil.copytree(videos / "wide", tmp_path / "videos"), selection.find_videos
    monkeypatch.setattr(
        selection, "find_videos", lambda *a: (find(*a), (folder / "4.mp4").unlink())[0]
    )
    printed = csj("embed", output, folder, "-o", tmp_path / "f.parquet", "--clips", 1)
    assert "4.mp4 (missing)" in printed.err and "5 videos, and 1 left out" in printed.out
    kept = pq.read_table(tmp_path / "f.parquet")["video"].to_pylist()
    assert kept == sorted(file.name for file in folder.iterdir())


def test_the_encoder_takes_pixels_from_0_to_255_and_refuses_others(output):
    encoder = load_encoder(output)
    clips = np.random.default_rng(0).integers(0, 256, (2, 8, 32, 32, 3), np.uint8)
    right = encoder(torch.from_numpy(clips))
    for same in (clips, clips[::-1].copy()[::-1], clips.astype(float), torch.tensor(clips).float()):
        torch.testing.assert_close(encoder(same), right)
    for scaled in (clips / 255, (clips - 115.0) / 58, clips - 128.0, clips * 257.0, clips * np.nan):
        with pytest.raises(UserError, match="0 to 255"):
            encoder(scaled)
    with pytest.raises(UserError, match="height, width, 3"):
        encoder(clips.transpose(0, 4, 1, 2, 3))
