"""The probe on features that are computed once."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from csj_ray.cli.main import main
from csj_ray.datasets.toy import encode
from csj_ray.tasks.classification.tasks import CachedProbe
from tests.published import image_model  # noqa: F401
from tests.running import TINY, run


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    for channel, name in enumerate(("red", "green", "blue")):
        for split, count in (("train", 5), ("test", 2)):
            (root / split / name).mkdir(parents=True)
            for number in range(count):
                frames = rng.integers(100, size=(1, 6, 8, 3), dtype=np.uint8)
                frames[..., channel] += 150
                video = encode(frames.repeat(8, 0).repeat(8, 1).repeat(8, 2))
                (root / split / name / f"{split}{name}{number}.mp4").write_bytes(video)
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("is_published", [True, False])
def test_it_learns_and_predicts_as_it_tested(is_published, image_model, colours, tmp_path, capsys):  # noqa: F811
    words = [f"weights={image_model}"] if is_published else ["probe.cached=true"]
    words += [f"data.root={colours}", "data.dataset=auto", "probe.clips=2"]
    found = run(tmp_path, "probe", *TINY, *words)["probe"]
    assert found["metrics"]["top1"] == found["metrics"]["validation_top1"] == 100
    tested = pq.read_table(tmp_path / found["folder"] / "predictions.parquet").to_pylist()[0]
    capsys.readouterr()
    assert main(["predict", str(tmp_path), str(colours / tested["video"])]) == 0
    assert tested["label"] in capsys.readouterr().out


def test_the_heads_that_judge_a_rate_learn_nothing_from_validation_videos():
    features = torch.randn(4, 5)
    task, labels = CachedProbe(3, (1.0,), features), torch.tensor([0, 1, 2, 0])
    batch = {"features": features, "label": labels, "is_validation": torch.ones(4, dtype=bool)}
    task(batch)[0].backward()
    assert [bool(head.weight.grad.any()) for head in task.heads] == [False, True]


def test_jitter_is_never_ignored(capsys):
    assert main(["run", "probe", "probe.cached=true", "probe.jitter.hue=0.1", "--dry-run"]) == 2
    assert "has no jitter" in capsys.readouterr().err
