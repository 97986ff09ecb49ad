"""runtime=cluster, on three Ray nodes: a head without CPUs, and two with two each."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from ray.cluster_utils import Cluster

from tests.kinds import acting, times_run
from tests.running import (
    PRETRAIN,
    TINY,
    assert_same_bits,
    checkpoint_steps,
    launch,
    recipe_file,
    results,
    run,
    trained_weights,
    wait_for,
)
from tests.runtime.on_ray.processes import titled

MEMORY = {"object_store_memory": 300_000_000}
TRAINS, DECODES, TRIAL = "ray::RayTrainWorker", "ray::ReadDecoders", "ray::ImplicitFunc.train"


@pytest.fixture(scope="module")
def cluster(private_home):
    head = {"num_cpus": 0, "include_dashboard": False, **MEMORY}
    head["_system_config"] = {"health_check_period_ms": 1000}  # to notice a lost node sooner
    cluster = Cluster(initialize_head=True, head_node_args=head)
    for _ in range(2):
        cluster.add_node(num_cpus=2, **MEMORY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ADDRESS", cluster.address)
        yield cluster
    cluster.shutdown()


def finish(output, *words):
    assert launch(output, *words, runtime="cluster").wait(400) == 0
    return results(output)


def on(node, title):
    return titled(node.all_processes["raylet"][0].process.pid, title)


def test_children_do_not_wait_for_strangers_and_failure_stays_in_its_branch(cluster, tmp_path):
    nodes = acting(slow=[], quick=[], release=["quick"], broken=[], orphan=["broken"])
    process = launch(tmp_path, recipe_file(tmp_path, nodes), "retries=1", runtime="cluster")
    assert process.wait(200) == 1
    # `slow` ends only once `release` has run.
    statuses = [results(tmp_path)[name]["status"] for name in nodes]
    assert statuses == ["done", "done", "done", "failed", "skipped"]
    assert times_run(tmp_path, "broken") == 2


def test_a_workers_mistake_is_named_with_its_rank_and_machine_and_not_retried(cluster, tmp_path):
    nodes = {"mistyped": {"kind": "tests.kinds:TRAINING"}}
    words = [recipe_file(tmp_path, nodes), "finetune.workers=2", "finetune.max_steps=1"]
    assert launch(tmp_path, *words, runtime="cluster").wait(200) == 1
    entry = results(tmp_path)["mistyped"]
    where = f"Worker 1 on {socket.gethostname()} (127.0.0.1)"
    assert entry["error"].startswith(f"{where}: TypeError: unsupported operand")
    assert "return None + 1" in Path(entry["log"]).read_text()
    assert times_run(tmp_path, "mistyped") == 2  # once on each worker


def test_a_cluster_that_cannot_grow_refuses_what_does_not_fit(cluster, tmp_path):
    options = {"runtime": "cluster", "stderr": subprocess.PIPE, "text": True}
    process = launch(tmp_path, *PRETRAIN, "compute.device=cuda", **options)
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert "needs 1 GPU, but the cluster has 0 and cannot grow" in line and process.returncode == 2


def test_debug_mode_and_any_number_of_workers_see_the_same_batches(cluster, tmp_path):
    words = [
        *PRETRAIN,
        "train.max_steps=4",
        "train.batch=8",
        "log_every=1",
        "compute.precision=fp32",
    ]
    run(tmp_path / "debug", *words)
    for workers in "12":
        finish(tmp_path / workers, *words, f"train.workers={workers}")
    debug, one, two = (
        [
            row["loss"]
            for row in json.loads(next(tmp_path.glob(f"{name}/nodes/*/history.json")).read_text())[
                "rows"
            ]
        ]
        for name in ("debug", "1", "2")
    )
    assert len(set(debug)) == 4 and one == debug and two == pytest.approx(debug, rel=1e-4)


def test_each_test_video_is_scored_once_and_alike_by_any_number_of_workers(
    cluster, toy_copy, tmp_path
):
    next(toy_copy.glob("UCF-101/Up/*g01*")).unlink()  # 35 divide among neither two nor three
    words = [
        "finetune",
        *TINY,
        "data.dataset=auto",
        f"data.root={toy_copy}",
        "finetune.max_steps=3",
    ]
    words += ["finetune.batch=12", "finetune.micro_batch=2"]
    folder = tmp_path / "output" / run(tmp_path / "output", *words)["finetune"]["folder"]
    alone = pq.read_table(folder / "predictions.parquet")
    assert len(set(alone["video"].to_pylist())) == len(alone) == 35
    for workers in (2, 3):
        for name in ("result.json", "predictions.parquet"):  # the checkpoint stays
            (folder / name).unlink()
        finish(tmp_path / "output", *words, f"finetune.workers={workers}")
        assert pq.read_table(folder / "predictions.parquet") == alone


@pytest.mark.parametrize("check", ["reading", "failing"])
def test_the_feed(check, cluster, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "tests.runtime.on_ray.feed", check, tmp_path],
        check=True,
        timeout=300,
    )


def test_the_doctor_looks_at_a_cluster(cluster, tmp_path):
    words = ["doctor", "demo", "runtime=cluster", f"output={tmp_path}", "--json"]
    found = json.loads(subprocess.check_output([sys.executable, "-m", "csj_ray", *words]))
    assert found["ready"] and (found["hardware"]["cores"], found["feed"]["decoders"]) == (4, 3)
    assert not [file for file in tmp_path.rglob("*") if file.is_file()]


def test_preflight_refuses_an_output_that_only_the_driver_sees(cluster, tmp_path):
    # Each process has a /proc/self/cwd of its own, and Ray's workers are not in this one.
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    process = launch("/proc/self/cwd/output", *PRETRAIN, runtime="cluster", **options)
    assert (
        "does not share output" in process.communicate(timeout=120)[1] and process.returncode == 2
    )


def test_a_run_survives_losing_each_part_in_turn(cluster, tmp_path):
    words = [*PRETRAIN, "train.max_steps=160", "checkpoint.every_steps=10", "compute.threads=1"]
    output, driver = tmp_path / "output", None

    def goes_on():
        reached = max(checkpoint_steps(output), default=0)
        wait_for(lambda: max(checkpoint_steps(output), default=0) > reached + 10, driver)

    def node_that(title):
        return next((node for node in cluster.worker_nodes if on(node, title)), None)

    driver = launch(output, *words, "train.workers=2", runtime="cluster")
    decoder = wait_for(lambda: node_that(TRAINS) and node_that(DECODES), driver)
    assert not on(decoder, TRAINS)
    with suppress(ProcessLookupError):
        os.kill(wait_for(lambda: on(decoder, DECODES), driver)[0], signal.SIGKILL)
    goes_on()
    os.kill(on(node_that(TRAINS), TRAINS)[-1], signal.SIGKILL)
    goes_on()
    (trial,) = on(cluster.head_node, TRIAL)
    os.kill(trial, signal.SIGKILL)  # its workers' CPUs must come free for the next try
    goes_on()
    driver.kill()
    driver.wait()
    wait_for(lambda: not node_that(TRAINS))
    driver = launch(output, *words, "train.workers=2", runtime="cluster")
    goes_on()
    cluster.remove_node(node_that(TRAINS), allow_graceful=False)
    assert driver.wait(400) == 0

    assert results(output)["pretrain"]["metrics"]["resumed_from_step"] >= 80
    finish(tmp_path / "unbroken", *words, "train.workers=2")
    assert_same_bits(trained_weights(output), trained_weights(tmp_path / "unbroken"))
