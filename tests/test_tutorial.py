"""Runs the commands of the README and the tutorial, with a tiny model and a few steps."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from csj_ray.cli.main import main
from tests.manual import DOCS
from tests.published import DINO, image_model, offline, publish  # noqa: F401

QUICK = ["runtime=debug", "compute.threads=1", "compute.precision=fp32", "train.max_steps=2"]
QUICK += ["probe.max_steps=2"]
OF_RECIPE = {
    "adapt": ["temporal.clips=2", "temporal.width=4", "clip.size=32", "clip.short_side=32"],
}


@pytest.fixture
def follow(image_model, publish, tmp_path, monkeypatch, capsys):  # noqa: F811
    publish(DINO, image_model, "a" * 40)
    monkeypatch.chdir(tmp_path)

    def commands(page):
        """What each command of csj printed last."""
        printed = {}
        for line in re.findall(r"^csj (.*)", page.read_text(), re.MULTILINE):
            words = shlex.split(line, comments=True)
            more = [*QUICK, *OF_RECIPE[words[1]]] if words[0] == "run" else []
            assert main([*words, *more]) == 0, line
            printed[words[0]] = capsys.readouterr().out
        return printed

    return commands


def test_the_readme_goes_from_a_folder_to_a_search_result(follow, toy):
    Path("my-videos").mkdir()
    for number, video in enumerate(toy.videos("train").videos(range(0, 96, 8))):
        shutil.copy(video.file.path, f"my-videos/{number}.mp4")
    shutil.copy("my-videos/5.mp4", "query.mp4")
    _, nearest, *others = follow(DOCS.parent / "README.md")["search"].splitlines()
    assert nearest.split() == ["1.0000", "5.mp4"] and len(others) == 9


def test_the_tutorial(follow):
    printed = follow(page := DOCS / "tutorial.md")
    assert "train: 96 usable of 96 listed" in printed["scan"]
    assert printed["search"].splitlines()[1].endswith("v_Up_g01_c01.mp4")
    text = page.read_text()
    (report,) = re.findall(r"`(runs/\S+\.html)`", text)
    assert re.search("Training (helped|did not help)", Path(report).read_text())
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names := {})
    assert names["features"].shape == (2, names["encoder"].backbone.features)
