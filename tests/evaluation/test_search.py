import json
import shutil
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from csj_ray.errors import UserError
from csj_ray.evaluation import embeddings
from csj_ray.evaluation.embeddings import Origin, as_table, map_features, write_embeddings
from csj_ray.evaluation.search import search
from csj_ray.storage import Location
from csj_ray.tables import stamp

QUERY = np.float32([1, 0])
PLAIN = {"use_dictionary": False, "compression": "none", "data_page_version": "1.0"}


def moments(folder, count, length=1.0, **cosines):
    """Of videos whose windows, one a second, have these cosines. None is a missing window."""
    tables = []
    for name, values in cosines.items():
        starts = np.flatnonzero([value is not None for value in values])
        found = np.float32([values[start] for start in starts])
        features = np.stack([found, np.sqrt(1 - found**2)], 1)
        tables.append(as_table(name, np.stack([starts, starts + length], 1), features))
    write_embeddings(file := Location.of(folder / "f.pq"), tables, Origin("", "", "", 1, "", 1.0))
    return [(h.video, h.start, h.end, round(h.cosine, 3)) for h in search(file, QUERY, count)]


def test_a_moment_is_a_peak_with_the_windows_that_are_nearly_as_good(tmp_path):
    videos = {"a": [0, 0.5, 0.9, 1, 0.95, 0.8, 0, 0, 0.7], "b": [0.69, 0, 0, 0, 0.6, None, 0.59]}
    expected = [
        ("a", 2, 5, 1),
        ("a", 8, 9, 0.7),
        ("b", 0, 1, 0.69),
        ("b", 4, 5, 0.6),
        ("b", 6, 7, 0.59),
    ]
    for count in (1, 3, 5):
        assert moments(tmp_path, count, **videos) == expected[:count]


@pytest.mark.parametrize("seed", range(10))
def test_moments_never_overlap_and_the_best_window_leads(tmp_path, seed):
    rng = np.random.default_rng(seed)
    videos = {name: rng.random(rng.integers(1, 40)).round(1).tolist() for name in "abc"}
    found = moments(tmp_path, 1000, rng.uniform(1, 4), **videos)
    scores = [score for *_, score in found]
    assert scores == sorted(scores, reverse=True) and scores[0] == max(map(max, videos.values()))
    found.sort()
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(found))


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"compression": "snappy"},
        {"use_dictionary": True},
        {"data_page_size": 500, "write_batch_size": 7},
        {"data_page_version": "2.0"},
        {"use_byte_stream_split": ["features.list.element"]},
        {"write_page_checksum": True},
        {"row_group_size": 33},
    ],
)
def test_features_are_read_whole_however_a_file_was_saved_again(tmp_path, layout):
    features, file = np.random.default_rng(0).random((100, 7), np.float32), tmp_path / "f.pq"
    pq.write_table(as_table("a", None, features), file, **PLAIN | layout)
    np.testing.assert_array_equal(np.vstack([*map_features(np.copy, Location.of(file))]), features)


def test_our_own_features_are_read_without_decoding(tmp_path, monkeypatch):
    features, file = (
        np.random.default_rng(0).random((2500, 300), np.float32),
        Location.of(tmp_path / "f"),
    )
    write_embeddings(file, [as_table("a", None, features)], Origin("", "", "", 1, ""))
    monkeypatch.delattr(pq.ParquetFile, "iter_batches")
    np.testing.assert_array_equal(np.vstack([*map_features(np.copy, file)]), features)


def test_the_first_format_still_opens_and_a_later_one_is_refused(tmp_path):
    about, file = asdict(Origin("", "", "", 10, "fp32")), Location.of(tmp_path / "f.pq")
    del about["every"], about["folder_fps"]
    features = pa.array([[0, 2], [3, 4]], pa.list_(pa.float32(), 2))
    table = pa.table({"video": ["a", "b"], "features": features})
    pq.write_table(table.replace_schema_metadata(stamp(1, **about)), file.path)
    found = [(hit.video, hit.cosine, hit.start) for hit in search(file, QUERY, 5)]
    assert found == [("b", pytest.approx(0.6), None), ("a", 0, None)]
    pq.write_table(table.replace_schema_metadata(stamp(embeddings.FORMAT_VERSION + 1)), file.path)
    with pytest.raises(UserError, match="upgrade"):
        search(file, QUERY, 5)


def test_search_finds_a_moment_and_draws_it(tiny, recording, csj, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    shutil.copy(recording, folder)
    csj("embed", tiny, folder, "-o", features := tmp_path / "f.pq", "--every", 1)
    command, sheet = ["search", tiny, features, recording, "--at"], tmp_path / "sheet.png"
    best = json.loads(csj(*command, 5.5, "--json").out)[0]
    assert best["video"] == "long.mp4" and best["cosine"] == pytest.approx(1, abs=1e-6)
    assert best["start"] <= 5 and 6 <= best["end"] < best["start"] + 4
    assert f"0:00:{best['end']:05.2f}  long.mp4" in csj(*command, "0:05.5", "--sheet", sheet).out
    drawn = np.asarray(Image.open(sheet))
    assert "no moment at 9 s" in csj(*command, 9, code=2).err

    folder.rename(tmp_path / "moved")
    assert "--root" in csj(*command, 5.5, "--sheet", sheet, code=2).err
    csj(*command, 5.5, "--sheet", sheet, "--root", tmp_path / "moved")
    np.testing.assert_array_equal(Image.open(sheet), drawn)
    assert drawn[:, -200:].std() > 30
