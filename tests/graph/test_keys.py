"""Changing one setting changes exactly the keys that it should."""

import json
import shutil
from dataclasses import asdict

import pytest

from csj_ray.cli.main import main
from csj_ray.config.recipe import load_recipe, shipped_recipes
from csj_ray.config.validation import WholeConfig, flattened
from csj_ray.features import declared
from csj_ray.graph.building import build_graph
from csj_ray.graph.keys import digest
from csj_ray.graph.planner import Planner
from csj_ray.nodes.resources import Hardware
from csj_ray.nodes.store import Store
from csj_ray.storage import Location, user_cache
from tests.published import downloaded, offline  # noqa: F401

KINDS = declared("KINDS")
DOWNSTREAM = {"finetune", "probe", "retrieval", "segmentation"}
TRAINED = {"pretrain", "puzzles", *DOWNSTREAM}
ALL = {"cache", *TRAINED}
SSFA = {"ssfa", "transfer", "pixels"}
IMAGES = {"sequences", *SSFA}
# The longest prefix of a setting that is listed here says which nodes it changes.
CHANGES = {
    "seed": TRAINED | SSFA,
    "data.split": ALL - {"segmentation"} | DOWNSTREAM | IMAGES,
    "data.columns.group": ALL | IMAGES,
    "data": set(),  # how the videos are found; the videos themselves are tested below
    "evaluate_on": TRAINED | SSFA,
    "validation_share": {"probe"},
    "labels_per_class": {"finetune", "probe"},
    "label_share": {"finetune", "probe"},
    "weights": {*DOWNSTREAM, "transfer"},  # random ones, in place of a parent's
    "clip": TRAINED,
    "clip.short_side": ALL,
    "clip.stretch_to": ALL,
    "clip.fps": ALL,
    "model": TRAINED,
    "train": TRAINED,
    "csj": TRAINED,
    "csj.contrast": set(),  # that task is off
    "images": IMAGES,
    "ssfa": {"ssfa", "transfer"},
    "ssfa.labels_per_class": SSFA,
    "ssfa.scored_stills": SSFA,
    "ssfa.pretrained_rate": {"transfer"},
    "keep_validation_unseen": TRAINED,
    **{name: set() for name in ("distil", "temporal", "adapt")},  # none is in use
    "monitor": set(),
    "compute": set(),
    "compute.precision": TRAINED | SSFA - {"pixels"},
    "checkpoint": set(),
    "log_every": set(),
    **{name: {name} for name in DOWNSTREAM},
    **{f"{name}.workers": set() for name in ("train", "ssfa", *DOWNSTREAM)},
}
# The hash of each kind's default settings, as the first release computed it.
RELEASED = {
    "cache": "1397833780fb436deb3d",
    "pretrain": "610e4375bb298b2d7eac",
    "puzzles": "d0e0ca2b5dc4a5c89b92",
    "finetune": "03e758cd21fc0962394d",
    "probe": "2af00187185dc91d8977",
    "retrieval": "76b4244fd0e377305669",
    "segmentation": "1f59716938314a95e47c",
    "sequences": "0d350788aa355902fe40",
    "stills": "0d350788aa355902fe40",
    "ssfa": "ca721c38ee655b75869e",
    "transfer": "d703465fc2a60935785f",
    "pixels": "f1e199887b4a37891a16",
    "mean": "44136fa355b3678a1146",
    "report": "44136fa355b3678a1146",
}
OTHER_VALUES = {
    "data.dataset": "ucf101",
    "evaluate_on": "validation",
    "data.columns.group": "none",
    "data.score_on": "test",
    "data.test_share": 0,
    "data.unlisted": False,
    "data.find_copies": False,
    "label_share": 0.5,
    "weights": "random",
    "clip.size": 96,
    "clip.flip": False,
    "clip.stretch_to": 171,
    "model.depth": 34,
    "model.last_width": 256,
    "model.frame_stages": 0,
    "csj.tasks": ["cspc"],
    **{f"{name}.optimizer": "adamw" for name in ("train", "ssfa", *DOWNSTREAM)},
    "csj.piece": [2, 4, 4],
    "csj.grid": [4, 4, 4],
    "csj.degree": 4,
    "csj.lccd.mask": "binary",
    "csj.lccd.loss": "l1",
    "csj.cspc.classes": 4,
    "csj.ccmr.measures": "hd",
    "finetune.crops": 1,
    "probe.crops": 1,
    "probe.cached": True,
    "probe.lr_factors": [1],
    "retrieval.level": "clip",
    "images.fps": 20,
    "ssfa.network": "norb",
    "ssfa.loss.distance": "l1",
    "ssfa.micro_batch": 8,
    "ssfa.workers": None,
    "compute.compile": True,
    "compute.device": "cpu",
    "compute.precision": "fp32",
}
# Paths, columns, labels, names and plugins have tests of their own, and so has segmentation.
SETTINGS = {
    key: value
    for key, value in flattened(asdict(WholeConfig())).items()
    if not key.endswith(("teacher", "root", "annotations", "multilabel"))
    and (not key.startswith("data.columns") or key == "data.columns.group")
    and key not in ("budget", "method", "model.name", "model.options")
    and not key.startswith(("data.names", "data.folder_fps"))
    and (not key.startswith("segmentation") or key == "segmentation.lr")
}


@pytest.fixture(scope="module")
def keys(toy, tmp_path_factory):
    recipe = tmp_path_factory.mktemp("keys") / "all.yaml"
    parents = dict.fromkeys([*sorted(DOWNSTREAM), "puzzles"], "pretrain")
    parents |= {"sequences": "", "ssfa": "sequences", "transfer": "ssfa", "pixels": "sequences"}
    children = "".join(
        f"  {kind}: {{kind: {kind}, parents: [{parent}]}}\n"
        for kind, parent in parents.items()
        if kind in KINDS
    )
    long_videos = "segmentation: {data: {dataset: toy}}\n" * ("segmentation" in KINDS)
    images = "images: {fps: 30}\n" * ("sequences" in KINDS)
    recipe.write_text(f"defaults: [pretrain]\n{long_videos}{images}nodes:\n{children}")

    def keys(*words, output="/output", root=toy.root):
        nodes = build_graph(load_recipe(str(recipe), [f"data.root={root}", *words]))
        planner = Planner(
            nodes, Store(Location(output)), user_cache(), Hardware("local", 8, 0, True, False)
        )
        return {node.name: planned.key for node, planned in planner.plan_ahead().items()}

    return keys


@pytest.fixture(scope="module")
def before(keys):
    return keys()


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize("setting", SETTINGS)
def test_one_setting(setting, keys, before):
    old = SETTINGS[setting]
    if setting in OTHER_VALUES:
        new = OTHER_VALUES[setting]
    elif isinstance(old, bool):
        new = not old
    else:
        new = old / 2 + 0.01 if isinstance(old, float) else 2 * (old or 1)
    expected = CHANGES[max((p for p in CHANGES if f"{setting}.".startswith(f"{p}.")), key=len)]
    assert changed(before, keys(f"{setting}={json.dumps(new)}")) == expected & KINDS.keys()


@pytest.mark.parametrize("kind", sorted(RELEASED.keys() & KINDS.keys()))
def test_stored_results_are_still_found(kind):
    assert digest(KINDS[kind].settings(WholeConfig())) == RELEASED[kind]


def test_settings_that_are_not_in_use_change_nothing(keys):
    words = ["csj.tasks=[cspc,ccmr]", "train.max_steps=5"]
    idle = [
        "csj.tasks=[ccmr,cspc]",
        "csj.clsc.temperature=1",
        "train.epochs=3",
        "compute.precision=bf16",
    ]
    assert keys(*words) == keys(*words, *idle, output="/elsewhere")


def test_the_videos_decide_and_not_their_folder(keys, before, toy_copy):
    assert keys(root=toy_copy) == before
    test, *_, train = sorted(toy_copy.glob("UCF-101/Up/*"))
    other = next(toy_copy.glob("UCF-101/Down/*g11*"))
    shutil.copy(other, test)
    assert (
        changed(before, keys(root=toy_copy))
        == (ALL - {"pretrain", "segmentation"} | IMAGES) & KINDS.keys()
    )
    shutil.copy(other, train)
    assert changed(before, keys(root=toy_copy)) == (ALL | IMAGES) & KINDS.keys()


def dry_run(capsys, *words):
    assert main(["run", *words, "--dry-run", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_ablations_pretrain_21_times_for_25_rows(capsys):
    assert (
        sum(node.kind == "pretrain" for node in load_recipe("ablations").run.nodes.values()) == 25
    )
    rows = dry_run(capsys, "ablations")
    assert sum(row["kind"] == "pretrain" for row in rows) == 21
    assert {row["reused"] for row in rows} == {None}


@pytest.mark.parametrize("scale", ["null", "toy", "small"])
@pytest.mark.parametrize("recipe", shipped_recipes())
def test_every_recipe_makes_a_graph_at_every_scale(recipe, scale, offline):  # noqa: F811
    seen, weights = set(), load_recipe(recipe).variants[0].values["weights"] or ""
    if weights.startswith("hf:"):
        downloaded(weights.removeprefix("hf:"))
    for node in build_graph(load_recipe(recipe, [f"scale={scale}"])):
        assert set(node.parents) <= seen
        assert (
            not node.caches
            or not node.kind.device
            or node.kind_name == "segmentation"
            or node.is_cached(node.config)
        )
        seen.add(node)


def test_a_sweep_is_one_graph_that_shares_what_it_can(capsys, tmp_path):
    rows = dry_run(
        capsys, "table2", "scale=toy", "seed=0,1", "retrieval.clips=2,3", f"output={tmp_path}"
    )
    parents = {row["name"]: row["parents"] for row in rows}
    assert len(rows) == 1 + 2 + 8 + 1 and len(parents["report"]) == 11
    assert parents["retrieval_clips[seed=1,retrieval.clips=2]"] == ["pretrain_ucf[seed=1]"]
    assert parents["pretrain_ucf[seed=1]"] == ["cache"]
    assert {row["reused"] for row in rows} == {False} and not list(tmp_path.iterdir())
