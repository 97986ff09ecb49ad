import csv
import html
import io
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from csj_ray.cli.main import main
from csj_ray.errors import UserError
from csj_ray.evaluation.class_scores import class_details
from csj_ray.reporting.footing import HEADLINES
from csj_ray.reporting.page import details
from csj_ray.reporting.report import write_report
from csj_ray.storage import Location
from tests.reporting.runs import make_record, recipe_with

ODD = r"=1+1 <script>x</script> | *a* [b](c) `d` R&D 50% #_$ {\input} ~^"


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]

    def count(self, tag):
        return [name for name, _ in self.tags].count(tag)


def read_csv(file):
    return list(csv.DictReader(io.StringIO(file.read_text())))


def fill_folder(folder, classes):
    rows = [{"step": step, "loss": 1 / step, "loss/a": 1.0} for step in range(1, 500)]
    (folder / "history.json").write_json({"format_version": 1, "rows": rows})
    labels = np.arange(len(classes) - 1)  # the last class has no videos
    (folder / "classes.json").write_json(
        class_details(np.eye(len(classes))[labels], labels, classes)
    )
    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    (folder / "figures" / "maps.png").write_bytes(png.getvalue())
    return len(png.getvalue())


@pytest.fixture
def odd_report(tmp_path):
    rows = [{"label": ODD, "nodes": ["a"], "paper": [70.4]}, {"label": "[1] *", "paper": [1.5]}]
    recipe = recipe_with(*rows, title=ODD, name="../up") | {"description": ODD}
    record = make_record(
        tmp_path, recipe, ["scale=toy"], lambda _: {"top1": 12.34, "left_out": 150}
    )
    videos = [{"path": f"{ODD}{index}", "reason": "empty"} for index in range(150)]
    record.results["a"] |= {"left_out": videos[:100], "frame_cache": "jpeg"}
    folder = record.output / record.results["a"]["folder"]
    (folder / "left_out.json").write_json({"format_version": 1, "videos": videos})
    fill_folder(folder, [f"class {ODD}", "b", "c"])
    write_report(record, Location.of(tmp_path / "report"))
    return tmp_path / "report"


def test_the_page_stands_alone_and_names_stay_text(odd_report):
    page = Page(odd_report / "report.html")
    assert page.count("script") == page.count("link") == 0
    assert [source[:15] for source in page.values("src")] == ["data:image/png;"]
    assert f"class {ODD}" in page.text and f"{ODD}149" in page.text
    assert page.count("polyline") == 2
    assert {link[1:] for link in page.values("href") if link[0] == "#"} <= set(page.values("id"))


def test_every_file_carries_the_caveats(odd_report):
    files = [*odd_report.glob("tables/*"), *odd_report.glob("nodes.*"), odd_report / "report.html"]
    assert len(files) == 7
    for text in (file.read_text() for file in files):
        assert "Not comparable with the published figures" in text
        assert "lossy" in text and "150" in text


def test_markdown_renders_names_as_they_are(odd_report):
    text = next(odd_report.glob("tables/*.md")).read_text()
    found = re.findall(r"<td[^>]*>(.*?)</td>", MarkdownIt().enable("table").render(text))
    assert "<" not in "".join(found)
    assert list(map(html.unescape, found)) == [
        ODD,
        "12.3 (150 left out)",
        "70.4",
        "[1] *",
        "",
        "1.5",
    ]


def test_csv_holds_numbers_and_no_formula(odd_report):
    ours, theirs = read_csv(next(odd_report.glob("tables/*.csv")))
    assert (ours["row"], ours["mean"], ours["n"], ours["paper"]) == (
        f"'{ODD}",
        "12.34",
        "1",
        "70.4",
    )
    assert (theirs["mean"], theirs["paper"]) == ("", "1.5")
    videos = [row["video"] for row in read_csv(odd_report / "left_out.csv")]
    assert videos == [f"'{ODD}{index}" for index in range(150)]


def test_latex_escapes_names(odd_report):
    text = next(odd_report.glob("tables/*.tex")).read_text()
    assert r"R\&D 50\% \#\_\$ \{\textbackslash{}input\}" in text
    assert "\n{[}1{]} {*} & " in text


@pytest.fixture
def large_table(tmp_path):
    """Of a recipe that quotes no figure: too wide and too long for one page."""
    scores = {name + end: 12.5 for name in HEADLINES[:9] for end in ("", "_low", "_high")}
    words = ["scale=toy", "finetune.lr=0.1,0.001", "seed=range(15)"]
    record = make_record(tmp_path, recipe_with(), words, lambda _: scores | {"videos": 3783})
    write_report(record, Location.of(tmp_path / "large"))
    return (tmp_path / "large/nodes.tex").read_text()


def test_latex_keeps_every_score_and_names_no_paper(large_table):
    assert large_table.count("12.5\\\\[-2pt]") == 30 * 9
    assert "shrunk by scale=toy" in large_table and "3,783 videos" in large_table
    assert not re.search("paper|published|CSJ", large_table)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_latex_compiles_and_fits_the_page(columns, odd_report, large_table):
    tables = next(odd_report.glob("tables/*.tex")).read_text() + large_table
    document = rf"\documentclass[{columns}]{{article}}\begin{{document}}{tables}\end{{document}}"
    (odd_report / "paper.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=odd_report, capture_output=True, check=True)
    assert not re.findall(rb"Overfull.*|Float too large.*|multiply.defined", done.stdout)


def test_a_large_run_shows_some_nodes_in_full(tmp_path, monkeypatch):
    record = make_record(tmp_path, recipe_with(), ["seed=range(6)"])
    for entry in record.results.values():
        size = fill_folder(record.output / entry["folder"], list(map(str, range(40))))
    monkeypatch.setattr(details, "NODES_IN_FULL", 4)
    monkeypatch.setattr(details, "FIGURE_BYTES", 3 * size)
    write_report(record, Location.of(tmp_path))
    page = Page(tmp_path / "report.html")
    assert (page.values("alt").count("maps"), page.count("img")) == (3, 3 + 4)
    assert page.count("polyline") == 4 * 2 + 2
    assert page.count("rect") == 1


def test_an_unfinished_run_is_reported_without_torch_or_ray(tmp_path):
    recipe = recipe_with({"label": "Ours", "nodes": ["a"]})
    record = make_record(tmp_path, recipe, ["seed=0,1"], lambda node: None, finished=None)
    del record.results["a[seed=1]"]
    record.run["nodes"]["a[seed=1]"]["status"] = "running"
    record.write()
    script = (
        "import sys; from csj_ray.cli.main import main; import csj_ray.nodes.report\n"
        "assert main(['report', sys.argv[1]]) == main(['status', sys.argv[1]]) == 0\n"
        "assert not {'torch', 'ray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, str(record.output)], check=True)
    text = Page(tmp_path / "output/report/report.html").text
    assert "no result for 2 of 2 nodes" in text and "a[seed=0] failed: it broke" in text


def test_a_run_is_chosen_by_its_id(tmp_path, capsys):
    make_record(tmp_path, recipe_with(), id="first").write()
    make_record(tmp_path, recipe_with(), id="second").write()
    command = ["report", str(tmp_path / "output"), "-o", str(tmp_path)]
    for choice, shown in (([], "second"), (["--run", "first"], "first")):
        assert main([*command, *choice]) == 0
        assert f"the run {shown} " in (tmp_path / "nodes.md").read_text()
    assert main([*command, "--run", "frist"]) == 2
    assert "no run 'frist'; give an id, or a number from 1 to 2" in capsys.readouterr().err


def test_a_report_replaces_all_of_an_earlier_one_and_nothing_else(tmp_path):
    folder, row = tmp_path / "report", {"label": "A", "nodes": ["a"]}
    write_report(
        make_record(tmp_path, recipe_with(row, name="a b"), ["seed=0,1"]), Location.of(folder)
    )
    assert (folder / "means.csv").exists() and (folder / "tables/a%20b.tex").exists()
    (folder / "tables/mine.csv").write_text("kept")
    write_report(make_record(tmp_path, recipe_with(row, name="next")), Location.of(folder))
    assert {str(file.relative_to(folder)) for file in folder.rglob("*.*")} == {
        *(f"{name}.{end}" for name in ("nodes", "tables/next") for end in ("md", "csv", "tex")),
        *("report.html", "left_out.csv", "tables/mine.csv"),
    }
    record = make_record(tmp_path, recipe_with(row, name="mine"))
    with pytest.raises(UserError, match=r"mine\.csv exists.*--force"):
        write_report(record, Location.of(folder))
    assert (folder / "tables/mine.csv").read_text() == "kept"
    write_report(record, Location.of(folder), force=True)
    assert read_csv(folder / "tables/mine.csv")[0]["mean"] == "50.0"
