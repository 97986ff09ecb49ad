import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.datasets import find_videos
from csj_ray.evaluation.encoder import Encoder
from csj_ray.evaluation.inputs import open_video
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.figures.puzzle import Jigsaw
from csj_ray.models.r2d3d import R2D3D
from csj_ray.nodes.figures import keep_figure, some_videos
from csj_ray.reporting.sheet import BLUE, ORANGE, TILE, Row, draw_sheet
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import Location
from csj_ray.tasks.classification.attention import attention, draw_attention


def test_nodes_leave_their_figures(output):
    found = {(file.parts[-3].split("-")[0], file.stem) for file in output.glob("nodes/*/figures/*")}
    assert found == {
        ("pretrain", "puzzle"),
        ("pretrain", "lccd"),
        ("finetune", "attention"),
        ("retrieval", "neighbours"),
    }


def test_an_unreadable_video_costs_a_node_only_its_figure(trained, videos, tmp_path):
    folder, notes = shutil.copytree(videos / "wide", tmp_path / "videos"), []
    video_set = VideoSet(find_videos(Location.of(folder), Location.of(tmp_path / "cache")))
    (folder / "0.mp4").write_text("no longer a video")
    worker = SimpleNamespace(is_chief=True, journal=SimpleNamespace(note=notes.append))
    job, drawn = SimpleNamespace(folder=Location.of(tmp_path)), some_videos(video_set, 3)
    keep_figure(job, worker, "attention", lambda: draw_attention({"": trained[1]}, drawn))
    assert "0.mp4" in notes[0] and not (tmp_path / "figures").exists()


def test_outlines_hold_unbroken_parts_of_the_raw_clip(video):
    clip = ClipConfig(frames=16, stride=1, size=TILE, short_side=TILE)
    jigsaw = Jigsaw.of(open_video(video), clip, CsjConfig(), seed=1)
    for index in range(8):
        row = jigsaw.shuffled_row("", index, list(range(16)))
        for colour in (ORANGE, BLUE):
            outline = (np.stack(row.tiles) == colour).all(-1)
            box = tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(outline))
            inside = jigsaw.clips[index][box]
            places = np.lib.stride_tricks.sliding_window_view(jigsaw.raw, inside.shape)
            start = jigsaw.sources[index, box[0].start]
            assert any((part == inside).all() for rows in places[start, ::4, ::4] for part in rows)


@pytest.mark.parametrize(("size", "frame_stages", "stage"), [(112, 2, 4), (56, 0, 3), (32, 2, 2)])
def test_attention_is_strongest_where_and_when_something_is(size, frame_stages, stage):
    torch.manual_seed(0)
    encoder = Encoder(R2D3D(ModelConfig(10, 8, frame_stages=frame_stages)), ClipConfig())
    clip = np.full((16, size, size, 3), (124, 116, 104), np.uint8)  # normalised to about 0
    clip[12:, : size // 4, -size // 4 :] = 255
    heat, found = attention(encoder, clip)
    t, h, w = np.unravel_index(heat.argmax(), heat.shape)
    assert found == stage and t >= 8 and h < size / 2 < w


def test_a_long_name_does_not_widen_a_sheet():
    rows = [Row("x" * 5000, [Image.new("RGB", (TILE, TILE))], ["W" * 5000])]
    assert draw_sheet("A heading", rows).width < 4 * TILE


def test_show_draws_more_for_more_inputs(output, node, videos, video, csj, tmp_path):
    def size(*words):
        csj("show", *words, "-o", tmp_path / "x.png")
        return Image.open(tmp_path / "x.png").size

    assert size("puzzle", video) > (16 * TILE, 9 * TILE)
    checkpoint, other = max(node("pretrain").glob("checkpoints/*")), videos / "tall" / "1.mp4"
    assert size("lccd", output, video, other)[1] > size("lccd", checkpoint, video)[1] + 4 * TILE
    alone = size("attention", output, video)[1]
    assert size("attention", output, video, "--beside", "pretrain")[1] > alone + TILE
    assert size("neighbours", output)[1] > size("neighbours", output, "--queries", 1)[1] + TILE


def test_show_says_what_is_wrong(output, node, video, csj, tmp_path):
    for words, message in [
        (["puzzle", video, video], "csj show puzzle VIDEO"),
        (["puzzle", video, "--queries", 2], "csj show puzzle VIDEO"),
        (["puzzle", "missing.mp4"], "missing.mp4"),
        (["lccd", node("finetune"), video], "pretrain node"),
        (["neighbours", output, "--root", tmp_path], "--root"),
        (["neighbours", node("finetune") / "predictions.parquet"], "no neighbours"),
    ]:
        assert message in csj("show", *words, "-o", tmp_path / "x.png", code=2).err
    assert not (tmp_path / "x.png").exists()
