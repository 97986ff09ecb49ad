"""Runs the example of docs/extending.md, as the page gives it."""

import re
import shutil
from pathlib import Path

from tests.running import run, trained_weights
from tests.ssfa.downloads import noise, save

PAGE = (Path(__file__).parent.parent / "docs/extending.md").read_text()


def test_the_example_runs(toy, tmp_path, monkeypatch):
    for name, text in re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "videos").mkdir()
    for video in Path(toy.root.path).glob("UCF-101/*/v_[UD]*_g0[1-5]_*"):
        shutil.copy(video, tmp_path / "videos" / video.name[2:].replace("_", "-"))
    for number in range(15):
        save(tmp_path / f"photos/{'abc'[number % 3]}-{number}.png", noise(number, 9, 9, 3))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    words = re.search(r"csj run (.*)", PAGE)[1].split()
    results = run("out", *words, "compute.threads=1", "train.max_steps=2", "model.depth=10")
    arrows = [results[f"arrow[custom.dropout={share}]"]["metrics"] for share in (0.1, 0.5)]
    assert arrows[0]["steps"] == 2 and arrows[0]["loss"] != arrows[1]["loss"]
    assert results["retrieval[custom.dropout=0.5]"]["metrics"]["videos"] == 4  # one person's
    assert results["ssfa"]["metrics"]["scored_images"] == 4
    assert trained_weights("out", "ssfa")["head.weight"].shape == (3, 16)
