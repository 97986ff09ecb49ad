"""`csj runs`, and `csj report` of several runs."""

import json

import pytest

from csj_ray.cli.main import main
from tests.reporting.runs import make_record
from tests.reporting.test_report_files import ODD, Page, fill_folder, read_csv

PROBE = {"probe": {"kind": "probe"}}
BOTH = {"pretrain": {"kind": "pretrain"}, "probe": {"kind": "probe", "parents": ["pretrain"]}}


def write_run(folder, run_id, *words, nodes=BOTH, videos=100):
    """A probe's score is 50 and its seed."""

    def metrics(node):
        scores = {"top1": 50.0 + node.config.seed, "videos": videos}
        return scores if node.kind_name == "probe" else {"loss": 1.0}

    folder.mkdir(exist_ok=True)
    record = make_record(folder, {"nodes": nodes}, words, metrics, id=run_id)
    record.write()
    return record


def listed(capsys, *words):
    assert main(["runs", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_nodes_are_listed_with_sizes_and_the_settings_that_bear_on_them(tmp_path, capsys):
    first = write_run(tmp_path, "a", "train.lr=0.1", "finetune.lr=0.5")
    write_run(tmp_path, "b", "train.lr=0.2", "probe.lr=0.3")
    (first.output / first.results["probe"]["folder"] / "checkpoints/x").write_bytes(b"0" * 2000)
    one, two = (run["nodes"] for run in listed(capsys, first.output))
    assert (one["probe"]["bytes"], two["probe"]["bytes"]) == (2000, 0)
    assert one["pretrain"]["differs"] == {"train.lr": "0.1"}
    assert two["probe"]["differs"] == {"train.lr": "0.2", "probe.lr": "0.3"}

    (run,) = listed(capsys, first.output, "--run", 2, "--node", "probe")
    assert (run["id"], run["nodes"]) == ("b", {"probe": two["probe"]})
    assert main(["runs", str(first.output / "runs/1")]) == 0
    assert "2 kB  top1 50, 100 videos  train.lr=0.1 probe.lr=" in capsys.readouterr().out


def test_a_setting_that_an_older_run_lacks_is_at_its_default(tmp_path, capsys):
    older = write_run(tmp_path, "a", nodes=PROBE)
    del older.results["probe"]["config"]["labels_per_class"]
    older.write()
    write_run(tmp_path, "b", "labels_per_class=5", nodes=PROBE)
    found = [run["nodes"]["probe"]["differs"] for run in listed(capsys, older.output)]
    assert found == [{"labels_per_class": "null"}, {"labels_per_class": "5"}]


def test_a_damaged_record_is_named_and_hides_no_other(tmp_path, capsys):
    output = write_run(tmp_path, "a").output
    write_run(tmp_path, "b")
    (output / "runs/a/run.json").write_bytes(b"{")
    assert main(["runs", str(output)]) == 1
    printed = capsys.readouterr()
    assert printed.out.startswith("Run 2") and "runs/a is damaged" in printed.err


def test_two_outputs_are_compared_by_their_means(tmp_path, capsys):
    ours = write_run(tmp_path / "ours", "1", "seed=1,3", "train.lr=0.1")
    other = write_run(tmp_path / "other", "1", nodes=PROBE, videos=99)
    fill_folder(ours.output / ours.results["pretrain[seed=1]"]["folder"], ["a", "b"])
    assert main(["report", str(ours.output), str(other.output)]) == 0
    assert "not scored on the same videos and labels in probe" in capsys.readouterr().out
    folder = tmp_path / "ours/output/comparison"
    scores = [(row["column"], row["mean"]) for row in read_csv(folder / "scores.csv")]
    assert scores == [("ours/output", "1.0"), ("ours/output", "52.0"), ("other/output", "50.0")]
    # The other run has no pretraining, so it has no train.lr to differ in.
    settings = [(row["row"], row["mean"]) for row in read_csv(folder / "settings.csv")]
    assert settings == [("seed", "1, 3"), ("seed", "0")]
    assert Page(folder / "report.html").count("polyline") == 1


def test_two_runs_of_one_output_are_compared_and_settings_stay_text(tmp_path, capsys):
    output = write_run(tmp_path, "a").output
    write_run(
        tmp_path, "b", nodes=BOTH | {"pretrain": {"kind": "pretrain", "set": {"custom.x": ODD}}}
    )
    assert main(["report", str(output), "--run", "1", "--run", "b"]) == 0
    assert "not scored on the same" not in capsys.readouterr().out
    page = Page(tmp_path / "output/comparison/report.html")
    assert ODD in page.text and "run 1 · run 2" in page.text and page.count("script") == 0
    rows = read_csv(tmp_path / "output/comparison/settings.csv")
    assert [row["mean"] for row in rows] == ["null", f"'{ODD}"]


def test_nodes_share_a_settings_row_though_a_run_lacks_some(tmp_path):
    nodes = BOTH | {"other": {"kind": "finetune", "set": {"model.depth": 10}}}
    output = write_run(tmp_path, "a", nodes=nodes).output
    nodes["other"]["set"] = {"model.depth": 34}
    write_run(tmp_path, "b", "clip.stride=1", nodes=nodes)
    write_run(tmp_path, "c", "clip.stride=2", nodes=PROBE)
    assert main(["report", str(output), *["--run", "a", "--run", "b", "--run", "c"]]) == 0
    rows = read_csv(tmp_path / "output/comparison/settings.csv")
    assert [row["row"] for row in rows] == ["clip.stride"] * 3 + ["model.depth"] * 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report OUT OUT", "named twice"),
        ("report OUT OUT --run 1", "give one for each output"),
        ("report OUT --node prob", "did you mean 'probe'"),
        ("status OUT --node prob", "did you mean 'probe'"),
        ("runs OUT --run 2", "from 1 to 1"),
    ],
)
def test_a_wrong_choice_is_refused(words, cause, tmp_path, capsys):
    output = write_run(tmp_path, "a").output
    assert main(words.replace("OUT", str(output)).split()) == 2
    assert cause in capsys.readouterr().err
