"""What weights have seen, and where a node's weights come from."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from csj_ray.cli.main import main
from csj_ray.models.provenance import Provenance
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from tests.running import recipe_file, results, run
from tests.sites import Site

NODES = {
    "pretrain": {"kind": "pretrain"},
    "finetune": {"kind": "finetune", "parents": ["pretrain"]},
}


def encoder_file(output, node):
    return Location.of(Path(output, results(output)[node]["folder"], "encoder.safetensors"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Pretrained on the training videos and two more, then fine-tuned on the training videos."""
    folder = tmp_path_factory.mktemp("trained")
    site = Site(Location.of(folder)).with_films()
    site.film("unlabelled/secret.mp4", 100)
    site.film("unlabelled/other.mp4", 101)
    run(folder / "out", recipe_file(folder, NODES), *site.words(), "checkpoint.every_steps=1")
    return site, folder / "out"


def test_an_export_records_its_origin_and_its_videos_but_no_names(trained, tmp_path):
    site, output = trained
    file = Location.of(tmp_path / "e.safetensors")
    assert main(["export", str(output), "--node", "finetune", "-o", str(file)]) == 0
    record = Weights.read(file).provenance
    found, dataset = Provenance.read(record, file), site.open()
    (run_id,) = (path.name for path in (output / "runs").iterdir())
    about = [found.about[name] for name in ("run", "node", "method", "steps")]
    assert about == [run_id, "finetune", "finetune", 2]
    assert found.about["started_from"]["key"] == results(output)["pretrain"]["key"]

    def hashes(*tables):
        return sorted(int(d[:16], 16) for t in tables for d in t.rows["digest"].to_pylist())

    assert found.labelled.tolist() == hashes(dataset.splits["train"]) and found.is_whole
    assert found.unlabelled.tolist() == hashes(dataset.splits["train"], dataset.unlisted)
    assert not any(text.encode() in file.read_bytes() for text in ("secret", ".mp4", "trained0"))


def test_a_checkpoint_records_its_own_step(trained):
    file = encoder_file(trained[1], "pretrain").parent / "checkpoints/step-00000001.safetensors"
    assert Weights.read(file).provenance["steps"] == 1


def scoring(site, tmp_path, moved):
    """The same videos under other names, with some more of them in the test split."""
    shutil.copytree(site.folder.path, tmp_path / "data")
    (tmp_path / "data" / moved).rename(tmp_path / "data/test/a/renamed.mp4")
    return ["retrieval", *Site(Location.of(tmp_path)).words()]


@pytest.mark.parametrize(
    "weights", ["encoder.safetensors", "checkpoints/step-00000002.safetensors"]
)
def test_weights_are_never_scored_on_labels_that_they_saw(trained, tmp_path, capsys, weights):
    site, output = trained
    words = scoring(site, tmp_path, "train/a/0.mp4")
    file = encoder_file(output, "finetune").parent / weights
    assert main(["run", *words, f"weights={file}", "--dry-run"]) == 2
    error = capsys.readouterr().err
    assert "'retrieval'" in error and "labels of 1 of the 9" in error and "renamed.mp4" in error


def test_a_parent_that_will_see_the_labels_is_refused_before_it_trains(site, tmp_path, capsys):
    child = {"kind": "retrieval", "parents": ["finetune"], "set": {"evaluate_on": "validation"}}
    recipe = recipe_file(tmp_path, NODES | {"child": child})
    assert main(["run", str(recipe), *site.with_films().words(), "--dry-run"]) == 2
    assert "'child' cannot run: The weights of 'finetune'" in capsys.readouterr().err


def test_videos_seen_without_labels_are_counted_beside_the_score(trained, tmp_path, capsys):
    site, output = trained
    words, file = scoring(site, tmp_path, "unlabelled/secret.mp4"), encoder_file(output, "finetune")
    entry = run(tmp_path / "out", *words, f"weights={file}")["retrieval"]
    assert entry["metrics"]["seen_unlabelled"] == 1
    assert "9 videos, 1 seen without labels" in capsys.readouterr().out

    weights = Weights.read(file)
    weights.provenance = None
    weights.write(unsigned := Location.of(tmp_path / "unsigned.safetensors"))
    run(tmp_path / "out", *words, f"weights={unsigned}")
    assert "9 videos, weights of unknown origin" in capsys.readouterr().out


def test_pretraining_starts_from_a_file_or_from_a_parent(trained, tmp_path):
    site, output = trained
    shutil.copytree(output, tmp_path / "out")
    start, other = encoder_file(output, "pretrain"), {"seed": 1}
    nodes = {
        "pretrain": {"kind": "pretrain"},
        "cold": {"kind": "pretrain", "set": other},
        "from_file": {"kind": "pretrain", "set": other | {"weights": str(start)}},
        "from_parent": {"kind": "pretrain", "parents": ["pretrain"], "set": other},
    }
    run(tmp_path / "out", recipe_file(tmp_path, nodes), *site.words())
    first = {
        name: Weights.read(encoder_file(tmp_path / "out", name)).tensors["backbone.conv1.weight"]
        for name in nodes
    }
    # Two steps of Adam move a weight by at most twice the rate, 0.002.
    near = [name for name in nodes if torch.allclose(first[name], first["pretrain"], atol=0.01)]
    assert near == ["pretrain", "from_file", "from_parent"]


@pytest.mark.parametrize("recipe", ["finetune", "pretrain"])
def test_a_command_never_starts_from_its_own_result(trained, tmp_path, recipe):
    site, output = trained
    shutil.copytree(output, own := tmp_path / "out")
    start = str(encoder_file(own, "pretrain"))
    first, again = (run(own, recipe, *site.words(), f"weights={own}")[recipe] for _ in range(2))
    assert first["config"]["weights"] == again["config"]["weights"] == start
    assert not first["reused"] and again["reused"]
    record = Weights.read(encoder_file(own, recipe)).provenance
    assert record["started_from"]["sha256"] == Location.of(start).hashed()
    assert str(tmp_path) not in json.dumps(record)
