"""`csj run adapt`, with a tiny image model."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from csj_ray import load_encoder
from csj_ray.cli.main import main
from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.evaluation import caching
from csj_ray.methods.temporal.adapting import judging
from csj_ray.methods.temporal.adapting.sizing import Sizing
from csj_ray.methods.temporal.feature import KINDS
from csj_ray.models.provenance import Provenance
from csj_ray.models.published.temporal import TemporalModel
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from tests.published import image_model  # noqa: F401
from tests.running import run

QUICK = ["temporal.width=4", "train.batch=8", "train.micro_batch=8", "compute.threads=1"]
QUICK += ["compute.precision=fp32", "probe.max_steps=30"]


def adapt(output, model, *words, **options):
    return run(output, "adapt", f"weights={model}", *QUICK, *words, **options)


def test_on_motion_it_chooses_training_and_reads_test_videos_last(
    image_model,  # noqa: F811
    toy,
    tmp_path,
    monkeypatch,
    capsys,
):
    read, filled = set(), caching._filled

    def watched(stores, encoder, videos, *rest):
        videos = list(videos)
        read.update(video.info.digest for _, video in videos)
        return filled(stores, encoder, videos, *rest)

    monkeypatch.setattr(caching, "_filled", watched)
    words = ["data.dataset=toy", "train.max_steps=60", "clip.stride=2", "temporal.clips=2"]
    adapt(tmp_path, image_model, *words, "only=encoder")
    assert read == set(toy.videos("train").rows["digest"].to_pylist())

    found = adapt(tmp_path, image_model, *words)
    assert [name for name in found if found[name]["reused"]] == ["frozen", "temporal", "encoder"]
    assert found["retrieval"]["config"]["clip"]["stride"] == 2  # the user's, and not the sizing's
    assert found["retrieval"]["config"]["retrieval"]["clips"] == 2
    metrics = found["encoder"]["metrics"]
    (winner,) = (each for each in metrics["candidates"] if each["chosen"])
    assert metrics["verdict"].startswith("Training helped") and "temporal" in winner["name"]
    assert found["retrieval"]["metrics"]["recall@1"] > 45  # of six classes that look alike
    share = load_encoder(tmp_path).backbone.motion_share
    assert winner["name"].endswith(f"{share:.0%} motion")

    chosen = Weights.read(Location.of(tmp_path / found["encoder"]["folder"]))
    assert chosen.provenance["started_from"]["node"] == "temporal"

    folder = Location.of(tmp_path / found["temporal"]["folder"])
    weights, (_, validation) = Weights.read(folder), toy.videos("train").hold_out(0.2)
    seen = Provenance.read(weights.provenance, folder).unlabelled
    assert len(seen) and not np.isin(validation.digest_starts, seen).any()
    frozen = load_encoder(image_model).backbone.model.state_dict()
    torch.testing.assert_close(weights.backbone().model.state_dict(), frozen, rtol=0, atol=0)


def test_without_labels_it_chooses_by_its_rule_and_scores_nothing(
    image_model,  # noqa: F811
    few_videos,
    tmp_path,
    capsys,
):
    words = [*few_videos, "adapt.motion_shares=[1e-9]"]
    found = adapt(tmp_path / "out", image_model, *words, "temporal.tasks=[arrow]", "model.depth=34")
    assert list(found) == ["frozen", "temporal", "encoder", "report"]
    said = capsys.readouterr().err
    assert "goes on without" in said and "model.depth=34 is not used" in said
    metrics = found["encoder"]["metrics"]
    assert metrics["verdict"].startswith("Training did not help")
    assert metrics["candidates"][0]["scores"]["Direction"] == 50
    assert load_encoder(tmp_path / "out").backbone.config.name == "image"


@pytest.fixture
def few_videos(toy, tmp_path):
    (tmp_path / "videos").mkdir()
    for number, video in enumerate(toy.videos("train").videos(range(0, 96, 4))):
        shutil.copy(video.file.path, tmp_path / "videos" / f"{number}.mp4")
    return [f"data.root={tmp_path / 'videos'}", "train.max_steps=1", "temporal.clips=2"]


def test_weights_with_stages_are_the_baseline_as_they_are(image_model, few_videos, tmp_path):  # noqa: F811
    image = load_encoder(image_model)
    staged = TemporalModel.on(image.backbone, None, 4)
    staged.motion_share.fill_(0.9)
    Weights.of(staged, image.clip).write(Location.of(tmp_path / "staged"))
    found = adapt(tmp_path / "out", tmp_path / "staged", *few_videos, "adapt.motion_shares=[0.1]")
    names = [each["name"] for each in found["encoder"]["metrics"]["candidates"]]
    assert names == ["frozen", "temporal, 10% motion"]


def test_copies_without_labels_take_no_part_in_a_choice_by_labels(
    image_model,  # noqa: F811
    few_videos,
    tmp_path,
):
    rows, folder = ["path,label,split", "0.mp4,a,test", "1.mp4,b,test"], tmp_path / "videos"
    for number in range(2, 24):
        shutil.copy(folder / f"{number}.mp4", folder / f"copy{number}.mp4")
        rows += [f"{number}.mp4,{'ab'[number % 2]},train", f"copy{number}.mp4,,train"]
    (folder / "labels.csv").write_text("\n".join(rows))
    words = [*few_videos, "validation_share=0.6", "only=encoder"]
    metrics = adapt(tmp_path / "out", image_model, *words)["encoder"]["metrics"]
    assert "with labels" in metrics["verdict"] and 10 <= metrics["videos"] < 22


def test_a_candidate_with_other_clips_is_refused(image_model, few_videos, tmp_path):  # noqa: F811
    words = ["nodes.temporal.set={clip.frames:3}", "clip.frames=4"]
    found = adapt(tmp_path / "out", image_model, *few_videos, *words, code=1)
    assert "'frozen' takes other clips" in found["encoder"]["error"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["adapt", "budget=30"], "give a time such as"),
        (["adapt", "adapt.motion_shares=[1]"], "between 0 and 1"),
        (["retrieval", "budget=1h"], "sizes itself to a budget"),
    ],
)
def test_mistakes_are_named(words, cause, image_model, capsys):  # noqa: F811
    assert main(["run", *words, f"weights={image_model}", "--dry-run"]) == 2
    assert cause in capsys.readouterr().err


@pytest.fixture
def sizing(toy):
    """A thousand videos of 300 frames, and a model that takes 10 ms at its own 224 pixels."""
    (video,) = toy.videos("train").videos([0])
    video = replace(video, info=replace(video.info, frames=300, stamps=b""))
    own = ClipConfig(4, 8, 224, 256)
    return Sizing(
        own, 4, KINDS["frozen"].settles, [video], 1000, 14, 1, lambda c: 0.01 * (c.size / 224) ** 2
    )


def test_the_work_fills_its_share_of_the_budget(sizing):
    choices = [replace(sizing, budget=budget).choose() for budget in (80, 300, 600, 10_000)]
    assert [(clip.size, clips) for clip, clips in choices] == [
        (112, 2),
        (168, 4),
        (224, 4),
        (224, 18),
    ]


def test_what_the_user_chose_is_kept_and_too_little_is_refused(sizing):
    fixed = replace(sizing, open=("clip.stride",), budget=1000)
    assert fixed.choose() == (ClipConfig(4, 4, 224, 256), 4)
    sized = replace(fixed, clip=ClipConfig(4, 4, 112, 256), open=("clip.short_side",))
    assert sized.choose()[0].short_side == 112  # the picture is not cut down to its middle
    with pytest.raises(UserError, match="set budget=6m"):
        replace(fixed, budget=100).choose()


def test_the_noise_of_a_gain_counts_groups_and_not_videos():
    ours, theirs = {"a": np.repeat([1.0, 1, 1, 0], 5)}, {"a": np.zeros(20)}
    assert judging.gain(ours, theirs, np.arange(20) // 5)[:2] == pytest.approx((75, 25))
    assert judging.gain(ours, theirs, np.arange(20))[:2] == pytest.approx((75, 9.934), 1e-4)


@pytest.mark.parametrize("size", [1, 3])
def test_a_lead_on_one_group_is_noise_and_on_three_is_not(size):
    for videos in range(12, 60):
        groups, theirs = np.arange(videos) // size, {"a": np.zeros(videos)}
        one, three = ({"a": (groups < count).astype(float)} for count in (1, 3))
        assert not judging.gain(one, theirs, groups).is_beyond_noise
        assert judging.gain(three, theirs, groups).is_beyond_noise
