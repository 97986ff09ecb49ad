"""Runs that start from a head with no CPUs. The tests of one cloud follow on from one another."""

import os
import subprocess
import sys

import pytest

from tests.running import PRETRAIN, checkpoint_steps, launch, results, wait_for
from tests.runtime.on_ray.fake_cloud import RAY, fake_cloud

CPUS, GPUS = (2, {"CPU": 2}), (1, {"CPU": 1, "GPU": 2})
THREE_WORKERS = [*PRETRAIN, "train.workers=3", "train.batch=6"]  # no machine holds them all


@pytest.fixture(scope="module", params=[2, pytest.param(1, marks=pytest.mark.slow)])
def cloud(request, private_home, tmp_path_factory):
    with (
        fake_cloud(tmp_path_factory.mktemp("cloud"), request.param) as cloud,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_ADDRESS", cloud.address)
        yield cloud


def start(output, *words):
    return launch(output, *words, runtime="cluster", stderr=subprocess.PIPE, text=True)


def refusal(output, *words):
    process = start(output, *words)
    lines = process.communicate(timeout=200)[1].splitlines()
    assert process.returncode == 2 and not [f for f in output.rglob("*") if f.is_file()], lines
    return lines


@pytest.mark.slow
def test_a_submitted_job_waits_a_minute_for_its_machines(private_home, tmp_path):
    with fake_cloud(tmp_path, with_jobs=True) as cloud:
        cloud.offer(boot_seconds=60, cpus=CPUS)
        # No working directory: these machines would all unpack it into the driver's own.
        submit = [RAY, "job", "submit", f"--address={cloud.dashboard}", "--"]
        command = ["python", "-m", "csj_ray", "run", *THREE_WORKERS, "train.max_steps=5"]
        job = subprocess.run(
            [*submit, *command, f"output={tmp_path / 'output'}"],
            env={name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"},
            capture_output=True,
            text=True,
            timeout=500,
        )
        assert job.returncode == 0 and "Waiting for 0 GPUs and 4 CPUs" in job.stdout, job.stdout
        assert len(cloud.machines()) == 2
    assert results(tmp_path / "output")["pretrain"]["metrics"]["steps"] == 5


def test_a_job_that_can_never_fit_ends_with_one_sentence(cloud, tmp_path):
    cloud.offer(cpus=CPUS)
    (line,) = refusal(tmp_path, *PRETRAIN, "train.workers=32", "train.batch=64")
    assert "train.workers=32 needs 32 GPUs, but the cluster has 0 and cannot grow" in line
    assert cloud.machines() == [] or cloud.version == 1  # that one brings what it can


def test_it_gives_up_when_it_said_then_trains_and_checks_a_machine_that_joins(
    cloud, toy_copy, tmp_path
):
    cloud.offer(boot_seconds=12, cpus=CPUS)
    output = tmp_path / "output"
    words = [*THREE_WORKERS, "train.max_steps=100000", "checkpoint.every_steps=2"]
    words += ["data.dataset=auto", f"data.root={toy_copy}"]
    *_, waiting, last = refusal(output, *words, "compute.device=cpu", "wait_for_machines=4")
    assert waiting.startswith("Waiting for 0 GPUs and 4 CPUs, for up to")
    assert "after 4 s, and the run needs 0 GPUs and 4 CPUs" in last

    driver = start(output, *words)  # no GPUs are to be had, so it takes CPUs
    wait_for(lambda: checkpoint_steps(output), driver)
    assert len(cloud.machines()) == 2

    toy_copy.rename(tmp_path / "unmounted")  # training has its frames in the cache
    cloud.offer(cpus=CPUS, gpus=GPUS)
    ask = "import ray; ray.init(); ray.util.placement_group([{'GPU': 1}]).wait(100)"
    subprocess.run([sys.executable, "-c", ask], check=True, timeout=200)
    printed = driver.communicate(timeout=200)[1]
    assert driver.returncode == 2 and f"cannot read {toy_copy}" in printed.splitlines()[-1], printed
    assert results(output)["pretrain"]["status"] == "skipped"


def test_gpus_that_torch_cannot_use_are_refused_before_anything_is_indexed(cloud, tmp_path):
    cloud.offer(cpus=CPUS, gpus=GPUS)
    last = refusal(tmp_path, *PRETRAIN)[-1]
    assert last.startswith("csj: The machine") and last.endswith("or set compute.device=cpu.")


def test_a_node_that_waits_for_gpus_asks_for_them_without_keeping_them(cloud):
    cloud.offer(cpus=CPUS, gpus=(2, GPUS[1]))
    subprocess.run(
        [sys.executable, "-m", "tests.runtime.on_ray.asking_ahead"], check=True, timeout=200
    )
