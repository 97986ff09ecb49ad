import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.recipe import load_recipe
from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.graph.building import build_graph
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling import clips, views
from csj_ray.tasks.classification.tasks import Probe
from csj_ray.video import BrokenVideo, load_frames, load_windows
from tests.running import PRETRAIN, TINY, run
from tests.s3 import s3  # noqa: F401


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    output = tmp_path_factory.mktemp("pretrained")
    return output / run(output, *PRETRAIN, "train.max_steps=5")["pretrain"]["folder"]


@pytest.mark.parametrize("in_a_part", [2, 32])
def test_ten_crops_equal_clips_cut_one_by_one(in_a_part, toy, monkeypatch):
    clip, (video,) = ClipConfig(8, 2, 32, 36), toy.videos("test").videos([0])
    encoder = Encoder(R2D3D(ModelConfig(10, 4)), clip).eval()
    expected = []
    for start in (0, 8, 16, 24, 32):
        frames = load_frames(video, clips.frame_spec(clip), range(start, start + 16, 2))
        for top, left in [(2, 8), (0, 0), (0, 16), (4, 0), (4, 16)]:
            crop = torch.from_numpy(frames[None, :, top : top + 32, left : left + 32])
            expected += [encoder(crop), encoder(crop.flip(3))]
    decodes = []
    monkeypatch.setattr(views, "load_windows", lambda *a: decodes.append(1) or load_windows(*a))
    monkeypatch.setattr(views, "WINDOWS_IN_A_PART", in_a_part)
    ((_, ours),) = encoder.encode_videos([(0, video)], Views(None, 10))
    distances = torch.cdist(ours, torch.cat(expected).detach(), p=1)
    assert (
        sorted(distances.argmin(1).tolist()) == list(range(50)) and distances.min(1)[0].max() < 1e-4
    )
    assert len(decodes) == (1 if in_a_part == 32 else 3)


def test_a_short_video_gives_a_feature_for_each_of_its_repeated_clips(toy):
    clip, (video,) = ClipConfig(8, 5, 32, 36), toy.videos("test").videos([0])
    encoder = Encoder(R2D3D(ModelConfig(10, 4)), clip).eval()
    windows = clips.even_windows(video, clip, 10)
    assert len(np.unique(windows, axis=0)) == 3
    frames = clips.centre_crop(load_frames(video, clips.frame_spec(clip), windows.ravel()), 32)
    ((_, ours),) = encoder.encode_videos([(0, video)], Views(10))
    torch.testing.assert_close(ours, encoder(torch.from_numpy(frames).unflatten(0, windows.shape)))


def test_a_probes_plain_heads_give_its_own_logits():
    sample = torch.randn(20, 32) * 5 + 3
    probe = Probe(R2D3D(ModelConfig(10, 4)), 3, [1.0], sample)
    torch.nn.init.normal_(probe.heads[0].weight)
    expected = probe.heads[0]((sample - probe.mean) * probe.scale)
    torch.testing.assert_close(probe.plain_heads()[0](sample), expected, atol=1e-4, rtol=0)


def test_the_probe_freezes_weights_and_statistics_and_scores_each_video_once(
    pretrained, toy, tmp_path
):
    checkpoint = max(pretrained.glob("checkpoints/*"))
    entry = run(tmp_path, "probe", *TINY, f"weights={checkpoint}", "probe.max_steps=3")["probe"]
    folder, metrics = tmp_path / entry["folder"], entry["metrics"]
    before, after = (
        safetensors.torch.load_file(f / "encoder.safetensors") for f in (pretrained, folder)
    )
    assert all(torch.equal(before[name], after[name]) for name in before)
    predictions = pq.read_table(folder / "predictions.parquet").to_pydict()
    assert predictions["video"] == toy.videos("test").names.to_pylist()
    right = np.array(predictions["label"]) == np.array(predictions["predicted"])
    assert metrics["top1"] == pytest.approx(100 * right.mean()) and "validation_top1" in metrics


@pytest.mark.parametrize("level", ["video", "clip"])
def test_retrieval_equals_brute_force_from_the_files(level, pretrained, toy, tmp_path):
    words = [
        f"weights={pretrained}",
        "data.dataset=toy",
        "retrieval.clips=2",
        "compute.precision=fp32",
    ]
    metrics = run(tmp_path, "retrieval", *words, f"retrieval.level={level}")["retrieval"]["metrics"]
    encoder, sides = load_encoder(pretrained), []
    for videos in (toy.videos("test"), toy.videos("train")):
        features = torch.stack(
            [encoder.encode_file(videos.root / name, Views(2)) for name in videos.names.to_pylist()]
        )
        features = features.mean(1) if level == "video" else features.flatten(0, 1)
        sides.append(
            (
                features / features.norm(dim=1, keepdim=True),
                videos.labels.repeat(len(features) // len(videos)),
            )
        )
    (queries, asked), (gallery, known) = sides
    hits = known[(queries @ gallery.T).argsort(descending=True)] == asked[:, None]
    assert [metrics["recall@1"], metrics["recall@5"]] == pytest.approx(
        [100 * hits[:, :k].any(1).mean() for k in (1, 5)]
    )


def test_fine_tuning_learns_the_toy_set(tmp_path):
    words = ["model.width=8", "finetune.max_steps=250", "finetune.crops=1"]
    assert (
        run(tmp_path, "finetune", *TINY, *words)["finetune"]["metrics"]["top1"] > 50
    )  # chance is 17


def test_a_video_that_breaks_in_mid_run_is_replaced_alike_and_counted(
    tmp_path, monkeypatch, capsys
):
    def load(video, *args):
        if video.file.name in ("v_Up_g05_c01.mp4", "v_Up_g01_c01.mp4"):
            raise BrokenVideo(video.file, "it went bad")
        return load_windows(video, *args)

    monkeypatch.setattr(clips, "load_windows", load)
    monkeypatch.setattr(views, "load_windows", load)
    words = ["finetune", *TINY, "finetune.max_steps=7", "finetune.crops=1"]
    first, second = (run(tmp_path / name, *words)["finetune"] for name in "ab")
    assert first["metrics"]["loss"] == second["metrics"]["loss"]
    assert (first["metrics"]["videos"], first["metrics"]["left_out"]) == (35, 2)
    assert {Path(each["path"]).name for each in first["left_out"]} == {
        "v_Up_g05_c01.mp4",
        "v_Up_g01_c01.mp4",
    }
    assert "Could not decode UCF-101/Up/v_Up_g05_c01.mp4 (it went bad)" in capsys.readouterr().err


def test_data_cache_and_output_on_s3(s3, toy, tmp_path):  # noqa: F811
    bucket = s3()
    for path, _, _ in toy.root.walk():
        (bucket / "data" / path).write_bytes((toy.root / path).read_bytes())
    words = [*PRETRAIN, "train.max_steps=3", "data.dataset=auto"]
    places = [
        f"data.root={bucket / 'data'}",
        f"output={bucket / 'out'}",
        f"cache_dir={bucket / 'cache'}",
    ]
    for reused in (False, True):
        assert main(["run", *words, *places, "runtime=debug"]) == 0
        entry = (bucket / "out" / "results.json").read_json()["pretrain"]
        assert entry["reused"] == reused
    on_disk = run(tmp_path, *words, f"data.root={toy.root}")["pretrain"]
    assert (entry["key"], entry["metrics"]["loss"]) == (on_disk["key"], on_disk["metrics"]["loss"])
    assert any("tfevents" in path for path, _, _ in (bucket / "out").walk())


def test_the_losses_fall_on_real_video(real_data, tmp_path):
    words = [
        f"data.root={real_data / 'ucf101-9'}",
        "data.find_copies=false",  # which decodes every video, and has a test of its own on these
        "train.max_steps=80",
        "compute.threads=1",
        "clip.size=32",
        "clip.short_side=36",
    ]
    entry = run(
        tmp_path, "small", "only=pretrain", "nodes.pretrain.parents=[]", "monitor.videos=0", *words
    )["pretrain"]
    rows = json.loads((tmp_path / entry["folder"] / "history.json").read_text())["rows"]
    for task in ("lccd", "cspc", "clsc", "ccmr"):
        assert rows[-1][f"loss/{task}"] < rows[1][f"loss/{task}"]


def test_a_file_of_weights_decides_all_that_the_user_leaves_alone(pretrained, tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [finetune]\nclip: {stride: 1}")
    words = [f"weights={pretrained.parents[1]}", "scale=small", "clip.frames=4"]
    cache, node = build_graph(load_recipe(str(tmp_path / "mine.yaml"), words))
    assert (node.config.clip, node.config.model.width) == (ClipConfig(4, 1, 32, 36), 4)
    assert node.is_cached(node.config) and node.caches == [cache]
    nodes = {node.name: node for node in build_graph(load_recipe("small", words))}
    assert nodes["puzzles"].config.clip == nodes["pretrain"].config.clip == ClipConfig(4, 2, 56, 64)
    assert nodes["retrieval_random"].weights_file(nodes["retrieval_random"].config) is None
    with pytest.raises(UserError, match="No node of 'small' would start from"):
        build_graph(load_recipe("small", [*words, "only=cache"]))
