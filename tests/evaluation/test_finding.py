"""Which model of an output a command takes, and what `csj info` says of it."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from csj_ray.config.recipe import load_recipe
from csj_ray.graph.building import build_graph
from tests.kinds import acting
from tests.running import recipe_file, run


@pytest.fixture(scope="module")
def buried(output, tmp_path_factory):
    """The output, after a second run that trained nothing."""
    folder = tmp_path_factory.mktemp("buried")
    run(shutil.copytree(output, folder / "out"), recipe_file(folder, acting(other=[])))
    return folder / "out"


def test_a_later_run_does_not_hide_the_classifier(output, buried, video, csj):
    later = csj("predict", buried, video)
    assert later.out == csj("predict", output, video).out and "earlier run" in later.err
    assert "No finished node of the run" in csj("predict", buried, video, "--run", 2, code=2).err


def test_info_says_what_an_encoder_is_and_where_it_came_from(buried, node, csj):
    found = json.loads(csj("info", buried, "--run", 1, "--node", "finetune", "--json").out)
    assert found["head"]["classes"] == ["tall", "wide"] and found["model"]["depth"] == 10
    assert node("pretrain").name.endswith(found["origin"]["started_from"]["key"])
    text = csj("info", buried).out
    assert "depth=10" in text and "the node pretrain, of the kind pretrain, 3 steps" in text
    assert "checkpoint" in csj("info", next(node("pretrain").glob("checkpoints/step-*"))).out


def test_weights_are_swept(output, node, tiny):
    sweep = f"weights={output}/runs/1,{tiny},random"
    nodes = build_graph(load_recipe("probe", ["scale=toy", sweep]))
    found = [each.weights_file(each.config) for each in nodes if each.kind_name == "probe"]
    assert found == [str(node("pretrain") / "encoder.safetensors"), str(tiny), None]


def test_the_version_is_printed(csj):
    assert csj("--version").out == f"csj-ray {version('csj-ray')}\n"


def test_looking_at_runs_needs_no_torch_and_ends_quietly_on_a_closed_pipe(output):
    script = (
        "import sys; from csj_ray.cli.main import main\n"
        "codes = [main([command, sys.argv[1]]) for command in ('info', 'runs', 'clean')]\n"
        "assert codes == [141, 0, 0] and not {'torch', 'ray'} & set(sys.modules)"
    )
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", script, output]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
