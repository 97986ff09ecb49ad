"""Bad settings end in one sentence, and good ones are read as people write them."""

import subprocess
import sys

import pytest

from csj_ray.cli.main import main
from csj_ray.config.recipe import load_recipe
from csj_ray.graph.building import build_graph


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("smal", "did you mean 'small'"),
        ("mine.yaml", "no recipe file"),
        ("small trian.workers=2", "did you mean 'train.workers'"),
        ("small train.max_step=2", "did you mean 'train.max_steps'"),
        ("small workers=2", "did you mean 'train.workers'"),
        ("small data.rot=x", "did you mean 'data.root'"),
        ("small nodes.probe.parent=[a]", "did you mean 'nodes.probe.parents'"),
        ("small train.workers=two", "train.workers is 'two'"),
        ("small train.workers=0", "train.workers is 0"),
        ("small train.lr=nan", "train.lr is nan"),
        ("small train=3", "a group of settings"),
        ("small runtime=lokal", "'debug', 'local' or 'cluster'"),
        ("small csj.tasks=[lcd]", "'lccd'"),
        ("small csj.tasks=[]", "needs some of lccd"),
        ("small csj.tasks=[direct]", "runs alone"),
        ("small seed", "write key=value"),
        ("small seed=[1", "Cannot read the override"),
        ("small seed=range(0,99999999)", "the limit is 10,000"),
        ("small runtime=debug,local", "cannot be swept"),
        ("small only=pretrian", "did you mean 'pretrain'"),
        ("small nodes.cache.parents=[probe]", "depend on each other"),
        ("small nodes.probe.kind=prob", "did you mean 'probe'"),
        ("small nodes.probe.set={model:{width:4}}", "whose weights it takes"),
        ("finetune weights=x.safetensors", "does not exist"),
        ("small", "set data.root"),
        ("table1 data.dataset=toy train.workers=1", "set datasets.kinetics.root"),
        ("small data.root=nowhere", "no folder"),
        ("small data.root=empty", "no videos"),
        ("small data.root=.", "inside the dataset"),
        ("small train.workers=3", "train.batch=8 does not divide"),
        ("small csj.piece=[1,3,3]", "does not tile a clip of 8 x 56 x 56"),
        ("small clip.size=72", "raise clip.short_side"),
        ("pretrain_k400 data.dataset=toy train.workers=4096 train.batch=32768", "needs 4096 GPUs"),
    ],
)
def test_bad_settings(words, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    assert main(["run", *words.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    assert not (tmp_path / "runs").exists()


def test_a_settings_error_needs_neither_torch_nor_ray():
    code = "import sys; sys.modules.update(torch=None, ray=None); "
    code += "from csj_ray.cli.main import main; sys.exit(main())"
    assert (
        subprocess.run([sys.executable, "-c", code, "run", "small", "train.workers=3"]).returncode
        == 2
    )


@pytest.mark.parametrize(
    "path",
    ["/my videos (2020)/été, hiver", "/a/${b}/c\\${d}", "2024", "s3://b/k?scheme=http&region=x"],
)
def test_paths_are_text(path):
    recipe = load_recipe("table1", [f"data.root={path}", f"output={path}"])
    assert recipe.run.output == path == build_graph(recipe)[0].config.data.root


@pytest.mark.parametrize("name", ["mine.yaml", "small.yaml", "my recipe.v2.yml"])
def test_a_users_file_builds_on_ours_and_on_its_neighbours(name, tmp_path):
    text = "\ufeffdefaults: [small]\r\ntrain:\r\n  lr: 3e-4\r\nfinetune:\r\n  lr: ${train.lr}\r\n"
    (tmp_path / name).write_text(text, newline="")
    config = build_graph(load_recipe(str(tmp_path / name), ["train.lr=0.5"]))[0].config
    assert (config.model.width, config.finetune.lr) == (16, 0.5)
    (tmp_path / "base.yaml").write_text("seed: 7\nnodes: {only_one: {kind: cache}}")
    (tmp_path / name).write_text("defaults: [base]")
    assert build_graph(load_recipe(str(tmp_path / name)))[0].config.seed == 7


@pytest.mark.parametrize(
    "text", ["a: [1", "- a", "", "defaults: [nothing]", "seed: ${nothing}", "seed: 1\nseed: 2"]
)
def test_a_bad_file(text, tmp_path, capsys):
    (tmp_path / "bad.yaml").write_text(text)
    assert main(["run", str(tmp_path / "bad.yaml"), "--dry-run"]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_scale_beats_the_nodes_and_the_command_line_beats_the_scale():
    nodes = build_graph(load_recipe("table1", ["scale=toy", "clip.size=24", "train.epochs=2"]))
    assert {
        (n.config.data.dataset, n.config.clip.short_side, n.config.clip.size) for n in nodes
    } == {("toy", 36, 24)}
    assert {n.config.train.steps(96) for n in nodes} == {24}


def test_the_papers_settings():
    config = build_graph(load_recipe("pretrain_k400_r34"))[-1].config
    train = config.train
    assert (train.workers, train.batch, train.micro_batch, train.epochs) == (32, 256, 8, 100)
    assert (train.lr, train.weight_decay, config.model.depth) == (1e-4, 1e-3, 34)
    assert config.csj.grid_of(config.clip) == (16, 28, 28) and config.clip.stretch_to == 342


def test_recipes_are_listed(capsys):
    assert main(["recipes"]) == 0
    names = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert {"demo", "small", "pretrain_k400", "pretrain_hmdb51", "table9", "ablations"} <= names


def test_a_scale_leaves_each_node_its_split():
    nodes = build_graph(load_recipe("three_splits", ["scale=toy"]))
    assert [parent.config.data.split for parent in nodes[-1].parents] == [1, 2, 3]


def test_epochs_count_wherever_they_are_set(tmp_path):
    text = "defaults: [small]\ntrain: {epochs: 2}\nnodes: {probe: {set: {probe.epochs: 4}}}"
    (tmp_path / "mine.yaml").write_text(text)
    node = build_graph(load_recipe(str(tmp_path / "mine.yaml"), ["only=probe"]))[-1]
    assert (node.config.train.steps(80), node.config.probe.steps(80)) == (20, 10)
    assert node.settings({"finetune.epochs": 3}).finetune.steps(80) == 15


def test_random_weights_are_random_under_any_parent():
    assert not any(
        node.weights_from for node in build_graph(load_recipe("small", ["weights=random"]))
    )
