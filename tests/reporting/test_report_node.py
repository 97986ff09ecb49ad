import csv
import json
from statistics import fmean

import pytest
import yaml

from csj_ray.cli.main import main
from tests.reporting.test_report_files import Page
from tests.running import recipe_file, run


def test_a_real_sweep_ends_in_a_report_of_its_scores(tmp_path):
    rows = [{"label": "Random", "nodes": ["twin"]}]
    recipe = {
        "nodes": {
            "random": {"kind": "retrieval"},
            "twin": {"kind": "retrieval"},
            "report": {"kind": "report"},
        },
        "tables": {
            "t": {"title": "T", "columns": [{"title": "R", "metric": "recall@1"}], "rows": rows}
        },
    }
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(recipe))
    output = tmp_path / "output"
    words = "scale=toy runtime=debug compute.threads=1 model.depth=10 retrieval.clips=1 seed=0,1"
    assert main(["run", str(tmp_path / "mine.yaml"), f"output={output}", *words.split()]) == 0

    results = json.loads((output / "results.json").read_text())
    report = results.pop("report")
    assert "Incomplete" not in (output / report["folder"] / report["metrics"]["page"]).read_text()
    (row,) = csv.DictReader((output / report["folder"] / "tables/t.csv").read_text().splitlines())
    scores = [entry["metrics"]["recall@1"] for entry in results.values()]
    assert (float(row["mean"]), row["n"]) == (pytest.approx(fmean(scores)), "2")


def test_a_verdict_and_its_candidates_are_shown_everywhere(tmp_path, capsys):
    nodes = {
        "pick": {"kind": "tests.kinds:JUDGE"},
        "mean": {"kind": "mean", "parents": ["pick"]},
        "report": {"kind": "report"},
    }
    folder = tmp_path / run(tmp_path, recipe_file(tmp_path, nodes))["report"]["folder"]
    texts = [
        capsys.readouterr().out,
        (folder / "nodes.md").read_text().replace("|", "").replace("&lt;b&gt;", "<b>"),
        Page(folder / "report.html").text,
    ]
    for wanted in ("Training did not help.", "frozen <b> (chosen) 61.2 0.0 4 tuned 58.0 302"):
        assert all(wanted.replace(" ", "") in "".join(text.split()) for text in texts)
    assert main(["status", str(tmp_path)]) == 0
    assert "Training did not help." in capsys.readouterr().out
