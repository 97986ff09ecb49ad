"""`csj clean`."""

import time
from pathlib import Path

import pytest

from csj_ray.cli.main import main
from csj_ray.nodes.cache_folder import mark_in_use
from csj_ray.nodes.cleaning import Survey
from csj_ray.nodes.store import claim
from csj_ray.sampling.feature_store import FeatureStore
from csj_ray.storage import Location
from csj_ray.video import FrameSpec
from csj_ray.video.cache.frame_cache import FrameCache
from tests.reporting.runs import make_record

OLDER, LAST = (f"checkpoints/step-{step}.safetensors" for step in (99999999, 100000000))
FINISHED = ("result.json", "encoder.safetensors", OLDER, LAST)


def fill(folder, *names):
    for name in names:
        (Location.of(folder) / name).write_bytes(b"0" * 1000, durable=False)
    return Path(str(folder))


def held(folder):
    return {path for path, *_ in Location.of(folder).walk()}


@pytest.fixture
def record(tmp_path):
    """Of a run in which the node `done` finished, and `failed` did not."""
    nodes = {"done": {"kind": "finetune"}, "failed": {"kind": "probe"}}
    found = make_record(
        tmp_path,
        {"nodes": nodes},
        metrics=lambda node: {"top1": 1.0} if node.name == "done" else None,
        cache_dir=str(tmp_path / "cache"),
    )
    found.write()
    fill(folder_of(found, "done"), *FINISHED)
    fill(folder_of(found, "failed"), OLDER, LAST)
    return found


def folder_of(record, name):
    return record.output / record.results[name]["folder"]


def clean(record, *options):
    assert main(["clean", str(record.output), *options]) == 0


def test_it_deletes_only_when_told_and_only_what_no_run_needs(record, capsys):
    nodes = record.output / "nodes"
    fill(nodes / f"pretrain-{'a' * 20}", *FINISHED)
    fill(nodes / f"pretrain-{'b' * 20}", LAST, "log.txt")
    fill(nodes / "mine", OLDER, LAST)
    before = held(record.output)
    clean(record)
    assert held(record.output) == before and "--delete to free 5 kB" in capsys.readouterr().out
    clean(record, "--delete")
    assert before - held(record.output) == {
        f"{record.results['done']['folder']}/{OLDER}",
        *(f"nodes/pretrain-{'a' * 20}/{name}" for name in (OLDER, LAST)),
        *(f"nodes/pretrain-{'b' * 20}/{name}" for name in (LAST, "log.txt")),
    }
    assert "Freed 5 kB" in capsys.readouterr().out


def test_a_node_is_kept_while_a_run_has_it(record, capsys):
    folder = folder_of(record, "done")
    (spare,) = Survey(record.output, (), ()).spare
    with claim(folder):
        assert not spare.delete()
        clean(record, "--delete")
    record.run.update(finished=None, updated=time.time())
    record.write()
    clean(record, "--delete")
    assert held(folder) == set(FINISHED)
    assert capsys.readouterr().out.count(f"a run is using it: {folder}") == 2


def test_a_checkpoint_that_a_run_started_from_is_kept(record):
    record.run["weights"] = [f"/before/it/moved/{record.results['done']['folder']}/{OLDER}"]
    record.write()
    clean(record, "--delete")
    assert held(folder_of(record, "done")) == set(FINISHED)


def test_it_keeps_to_the_chosen_nodes_and_to_this_output(record, tmp_path):
    elsewhere = fill(tmp_path / "elsewhere", *FINISHED)
    Path(record.output.path, f"nodes/pretrain-{'a' * 20}").symlink_to(elsewhere)
    clean(record, "--delete", "--node", "failed")
    assert held(folder_of(record, "done")) == set(FINISHED)
    clean(record, "--delete")
    assert held(elsewhere) == set(FINISHED)


def test_a_damaged_record_stops_it(record, capsys):
    (record.output / "runs/1/run.json").write_bytes(b"")
    assert main(["clean", str(record.output), "--delete"]) == 2
    assert "nothing is cleaned" in capsys.readouterr().err


def test_caches_go_only_if_asked_for_and_idle_and_other_files_stay(record, tmp_path):
    cache, others = Location.of(tmp_path / "cache"), {"splits/a", "encoded/mine/a", "224-mine/a"}
    fill(FrameCache(cache, FrameSpec(128, fps=29.97)).folder, "shard")
    fill(FeatureStore.of(cache, "ab" * 16, 8).folder, "rows")
    fill(cache, "published/owner--model-0123abc-v1.safetensors", *others)
    before = held(cache)
    clean(record, "--delete")
    surveyed = Survey(record.output, (), ()).spare
    mark_in_use(cache, "of another output", True)
    assert [spare.delete() for spare in surveyed] == [False] * 3
    clean(record, "--delete", "--caches")
    mark_in_use(cache, "of another output", False)
    assert held(cache) == before
    clean(record, "--delete", "--caches")
    assert held(cache) == others
