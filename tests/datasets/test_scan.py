import json

from csj_ray.cli.main import main


def test_scan_counts_and_names_every_problem(site, capsys):
    site.videos("a/1.mp4", "b/2.mp4", "b/3.mp4", content="same")
    site.videos("a/4.mp4")
    site.videos("a/5.mp4", "a/6.mp4", content="twice")
    site.write("a/\x1b[2J.mp4", "")
    site.write(
        "train.txt", "a/1.mp4 a\nb/2.mp4 b\na/\x1b[2J.mp4 a\na/gone.mp4 a\na/5.mp4 a\na/6.mp4 a"
    )
    site.write("test.txt", "b/3.mp4 b\na/4.mp4 a")
    command = ["scan", str(site.folder), "--cache", str(site.cache)]
    assert main([*command, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["splits"], found["listed"]) == ({"train": 2, "test": 2}, {"train": 6, "test": 2})
    assert found["classes"] == {"a": {"train": 2, "test": 1}, "b": {"train": 0, "test": 1}}
    assert (found["frames"]["max"], found["seconds"]["min"]) == (3, 0.1)
    assert found["sizes"] == {"16x16": 4}
    assert {problem["path"]: problem["reason"] for problem in found["problems"]} == {
        "a/\x1b[2J.mp4": "empty",
        "a/gone.mp4": "missing",
        "a/6.mp4": "duplicate in train: the same bytes as a/5.mp4",
        "a/1.mp4": "duplicate in both train and test: the same video as b/3.mp4",
        "b/2.mp4": "duplicate in both train and test: the same video as b/3.mp4",
    }
    assert main(command) == 0
    text = capsys.readouterr().out
    assert "train: 2 usable of 6 listed" in text
    assert "a/\\x1b[2J.mp4" in text


def test_lists_without_their_videos_are_scanned(site, capsys):
    site.write("wave_test_split1.txt", "a.avi 1\nb.avi 2\nc.avi 1")
    assert main(["scan", str(site.folder), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["splits"], found["listed"]) == ({"train": 0, "test": 0}, {"train": 2, "test": 1})
    assert [problem["reason"] for problem in found["problems"]] == ["missing"] * 3


def test_a_missing_folder_is_one_sentence(site, capsys):
    assert main(["scan", str(site.folder), "--json"]) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
