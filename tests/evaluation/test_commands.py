import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from csj_ray import load_encoder
from csj_ray.evaluation import embeddings
from csj_ray.evaluation.threads import THREADS, map_on_threads
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from tests.features import needs_kind


def test_embed_names_broken_files_and_keeps_the_rest(output, videos, csj, tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "ROWS_AT_ONCE", 5)
    folder = shutil.copytree(videos, tmp_path / "videos")
    (folder / "broken.mp4").write_text("not a video")
    printed = csj(
        "embed", output, folder, "-o", tmp_path / "f.parquet", "--clips", 3, "--device", "cpu"
    )
    assert "broken.mp4" in printed.err and "12 videos, and 1 left out" in printed.out
    rows, encoder = pq.read_table(tmp_path / "f.parquet").to_pylist(), load_encoder(output)
    assert [folder / row["video"] for row in rows] == sorted(folder.glob("*/*.mp4"))
    for row in rows:
        np.testing.assert_allclose(row["features"], encoder.embed(folder / row["video"], 3), 1e-5)


def test_embed_writes_nothing_for_a_folder_without_a_usable_video(output, csj, tmp_path):
    (tmp_path / "broken.mp4").write_text("not a video")
    assert str(tmp_path) in csj("embed", output, tmp_path, "-o", tmp_path / "f", code=2).err
    assert not (tmp_path / "f").exists()


def test_search_equals_brute_force(output, videos, video, csj, tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "ROWS_AT_ONCE", 5)
    csj("embed", output, videos, "-o", tmp_path / "f.parquet", "--clips", 2)
    csj("export", output, "-o", tmp_path / "e")
    found = json.loads(
        csj("search", tmp_path / "e", tmp_path / "f.parquet", video, "-k", 7, "--json").out
    )
    table = pq.read_table(tmp_path / "f.parquet").to_pydict()
    unit = table["features"] / np.linalg.norm(table["features"], axis=1, keepdims=True)
    cosines = dict(
        zip(table["video"], unit @ unit[table["video"].index("wide/10.mp4")], strict=True)
    )
    best = sorted(cosines.values(), reverse=True)[:7]
    assert [row["cosine"] for row in found] == pytest.approx(best, abs=1e-6)
    assert [cosines[row["video"]] for row in found] == pytest.approx(best, abs=1e-6)


def test_search_refuses_another_encoder_or_table(output, node, videos, video, csj, tmp_path):
    csj("embed", output, videos, "-o", features := tmp_path / "f.parquet", "--clips", 1)
    weights = Weights.read(Location.of(node("pretrain")))
    replace(weights, clip=replace(weights.clip, stride=1)).write(Location.of(tmp_path / "e"))
    for other in (node("finetune"), tmp_path / "e"):
        assert "another encoder" in csj("search", other, features, video, code=2).err
    for other in (node("finetune") / "predictions.parquet", video, tmp_path / "none"):
        assert "not a file of features" in csj("search", output, other, video, code=2).err


def test_predict_repeats_the_nodes_test(output, node, videos, csj):
    tested = pq.read_table(node("finetune") / "predictions.parquet").to_pylist()
    files = [videos / row["video"] for row in tested]
    answers = json.loads(csj("predict", output, *files, "--json").out)
    for row, answer in zip(tested, answers, strict=True):
        found = {each["label"]: each["probability"] for each in answer["classes"]}
        assert [found["tall"], found["wide"]] == pytest.approx(row["probabilities"], abs=1e-6)
        assert answer["classes"][0]["label"] == row["predicted"]


def test_predict_goes_on_after_a_bad_video_and_needs_a_head(output, node, video, csj):
    printed = csj("predict", output, "missing.mp4", video, code=2)
    assert "missing.mp4" in printed.err and "wide" in printed.out and "%" in printed.out
    assert "no head" in csj("predict", node("pretrain"), video, code=2).err


@needs_kind("segmentation")
def test_a_segmenter_is_exported_run_and_drawn(output, video, csj, tmp_path):
    from csj_ray.tasks.segmentation.config import TcnConfig
    from csj_ray.tasks.segmentation.mstcn import MSTCN
    from csj_ray.tasks.segmentation.segmenter import segmenter_weights

    encoder = load_encoder(output)
    head = MSTCN(encoder.backbone.features, 2, TcnConfig())
    segmenter_weights(encoder, head, ["a", "b"], 15).write(Location.of(tmp_path / "s"))
    csj("export", tmp_path / "s", "-o", segmenter := tmp_path / "e")
    (answer,) = json.loads(csj("predict", segmenter, video, "--json").out)
    assert answer["segments"][0]["start"] == 0
    assert answer["segments"][-1]["end"] == pytest.approx(39 / 30)

    (truth := tmp_path / "truth.txt").write_text("a\nb\n")
    csj("show", "timeline", truth, "-o", tmp_path / "1.png")
    csj(
        "show", "timeline", truth, "--beside", segmenter, "--video", video, "-o", tmp_path / "2.png"
    )
    assert Image.open(tmp_path / "2.png").height > Image.open(tmp_path / "1.png").height


def test_the_commands_import_neither_ray_nor_hydra(output, videos, video, tmp_path):
    encoder, features = tmp_path / "e", tmp_path / "f.parquet"
    commands = [
        ["export", output, "-o", encoder],
        ["embed", encoder, videos, "-o", features, "--clips", 1],
        ["search", encoder, features, video],
        ["predict", output, video],
        ["show", "lccd", output, video, "-o", tmp_path / "l.png"],
        ["show", "neighbours", output, "-o", tmp_path / "n.png"],
    ]
    script = f"""
import sys
import csj_ray.evaluation.inputs
assert "torch" not in sys.modules
from csj_ray.cli.main import main
csj_ray.load_encoder({str(output)!r})
assert not any(map(main, {[list(map(str, words)) for words in commands]}))
assert not {{"ray", "hydra", "omegaconf"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_threads_keep_order_and_stay_only_a_little_ahead():
    items = iter(range(1000))
    results = map_on_threads(lambda item: -item, items)
    assert [next(results) for _ in range(20)] == [-item for item in range(20)]
    assert next(items) == 20 + THREADS
