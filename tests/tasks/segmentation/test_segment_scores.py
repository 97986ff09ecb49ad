import json
import random
import re
import subprocess
import sys
from itertools import groupby

import pytest

from csj_ray.cli.main import main
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import Runs, write_ground_truth, write_prediction
from csj_ray.tasks.segmentation.scores import segment_scores

NAMES = ["accuracy", "edit", "f1@10", "f1@25", "f1@50"]


def runs(labels):
    return Runs.of(list(labels), [1] * len(labels))


def slow_actions(labels):
    """Each action's label and set of frames. The last frame belongs to none, as in MS-TCN."""
    groups = groupby(range(len(labels)), labels.__getitem__)
    return [(label, set(frames) - {len(labels) - 1}) for label, frames in groups if label != "_"]


def slow_distance(one, other):
    table = {}
    for i in range(len(one) + 1):
        for j in range(len(other) + 1):
            table[i, j] = i + j
            if i and j:
                swap = table[i - 1, j - 1] + (one[i - 1][0] != other[j - 1][0])
                table[i, j] = min(swap, table[i - 1, j] + 1, table[i, j - 1] + 1)
    return table[len(one), len(other)]


def slow_scores(videos):
    same = [a == b for ours, theirs in videos for a, b in zip(ours, theirs, strict=True)]
    pairs = [(slow_actions(ours), slow_actions(theirs)) for ours, theirs in videos]
    edits = [1 - slow_distance(a, b) / max(len(a), len(b), 1) for a, b in pairs]
    scores = [sum(same) / len(same), sum(edits) / len(edits)]
    for overlap in (0.1, 0.25, 0.5):
        hits = set()
        for video, (ours, theirs) in enumerate(pairs):
            for label, a in ours:
                ious = [(label == k) * len(a & b) / max(len(a | b), 1) for k, b in theirs]
                if max(ious, default=0) >= overlap:
                    hits.add((video, ious.index(max(ious))))
        precision, recall = (len(hits) / max(sum(len(p[i]) for p in pairs), 1) for i in (0, 1))
        scores.append(2 * precision * recall / (precision + recall) if hits else 0)
    return [100 * score for score in scores]


def test_scores_equal_a_calculation_frame_by_frame():
    rng = random.Random(0)

    def labels(frames):
        return "".join(rng.choice("ab_") * rng.randint(1, 6) for _ in range(frames))[:frames]

    for _ in range(300):
        videos = [(labels(n), labels(n)) for n in rng.choices(range(1, 40), k=rng.randint(1, 3))]
        scores = segment_scores([(runs(a), runs(b)) for a, b in videos], ["_"])
        assert [scores[name] for name in NAMES] == pytest.approx(slow_scores(videos)), videos


def score(capsys, *words, code=0):
    assert main(["score-segments", *map(str, words), "--json"]) == code
    printed = capsys.readouterr()
    return printed.err if code else json.loads(printed.out)


@pytest.mark.parametrize("split", [1, 2, 3, 4])
def test_gtea_scores_are_those_of_mstcns_script(real_data, capsys, split):
    gtea = real_data / "segmentation/gtea"
    line = (gtea / "reference_scores.txt").read_text().splitlines()[split - 1]
    scores = score(capsys, gtea / f"predictions/split_{split}", gtea / "groundTruth")
    assert [f"{scores[name]:.4f}" for name in NAMES] == re.findall(r": ([\d.]+)", line)


@pytest.fixture
def folders(tmp_path):
    for name in ("a", "b"):
        write_ground_truth(
            Location.of(tmp_path / f"true/{name}.txt"), Runs(("SIL", "cut"), (50, 100))
        )
    write_prediction(Location.of(tmp_path / "ours/a"), Runs(("cut",), (97,)))
    return tmp_path / "ours", tmp_path / "true"


def test_a_prediction_a_few_frames_short_is_drawn_out(folders, capsys):
    scores = score(capsys, *folders)
    assert (scores["accuracy"], scores["edit"], scores["videos"]) == (50, 50, 1)
    assert score(capsys, *folders, "--background", "SIL")["edit"] == 100


def test_the_terminal_shows_the_videos_and_the_intervals(folders, capsys):
    assert main(["score-segments", *map(str, folders)]) == 0
    lines = [line.split(maxsplit=2) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == [["videos", "1"], ["groups", "1"], ["accuracy", "50.0000", "[0.0, 100.0]"]]


def test_files_that_do_not_pair_up_are_refused(folders, tmp_path, capsys):
    assert "97 frames" in score(capsys, *folders, "--max-mismatch", 2, code=2)
    (tmp_path / "test.bundle").write_text("a.txt\nb.txt\n")
    assert "video 'b'" in score(capsys, *folders, "--bundle", tmp_path / "test.bundle", code=2)
    write_prediction(Location.of(folders[0] / "a"), Runs(("3",), (100,)))
    assert "none in common" in score(capsys, *folders, code=2)
    write_prediction(Location.of(folders[0] / "c"), Runs(("cut",), (100,)))
    assert "video 'c'" in score(capsys, *folders, code=2)


def test_neither_scoring_nor_the_cpu_workers_import_torch(folders):
    code = (
        "import sys, csj_ray.tasks.segmentation.sliding_clips\n"
        "import csj_ray.tasks.segmentation.data.long_videos\n"
        "from csj_ray.cli.main import main\n"
        "sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, "score-segments", *folders], check=True)
