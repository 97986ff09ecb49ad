"""`ray job submit`, to a head that `ray start` runs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running import results, wait_for
from tests.runtime.on_ray.fake_cloud import RAY
from tests.runtime.on_ray.processes import free_port

REPOSITORY = Path(__file__).parents[3]
SMALL = [
    "clip.size=32",
    "clip.short_side=36",
    "clip.stretch_to=48",
    "clip.frames=8",
    "model.width=4",
]


@pytest.fixture(scope="module")
def submit(private_home):
    port = free_port()
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment["PYTHONPATH"] = str(REPOSITORY / "tests/startup")  # and not the repository
    environment["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"] = "0"  # or the head takes 30 s to end
    start = [
        RAY,
        "start",
        "--head",
        "--block",
        "--num-cpus=2",
        f"--port={free_port()}",
        f"--dashboard-port={port}",
    ]
    log = private_home / "head.log"
    with log.open("w") as file:
        head = subprocess.Popen(start, env=environment, stdout=file, stderr=file)

    def submit(*command):
        job = [
            RAY,
            "job",
            "submit",
            f"--address=http://127.0.0.1:{port}",
            "--working-dir",
            ".",
            "--",
            "python",
        ]
        return subprocess.run(
            [*job, *command],
            cwd=REPOSITORY,
            env=environment,
            capture_output=True,
            text=True,
            timeout=400,
        )

    try:
        wait_for(lambda: "will now block" in log.read_text(), head)
        yield submit
    finally:
        head.terminate()
        head.wait(60)


def test_the_papers_script_on_a_kinetics_layout(submit, toy, tmp_path):
    rows = ["label,youtube_id,time_start,time_end,split"]
    (tmp_path / "k400/train").mkdir(parents=True)
    for number, name in enumerate(toy.videos("train").names.to_pylist()[::4]):
        rows.append(f"{Path(name).parent.name},video{number:06},10,20,train")
        shutil.copy(
            Path(toy.root.path, name), tmp_path / f"k400/train/video{number:06}_000010_000020.mp4"
        )
    (tmp_path / "k400/train.csv").write_text("\n".join(rows))
    script = ["experiments/pretrain_k400.py", f"data.root={tmp_path / 'k400'}", *SMALL]
    script += ["train.workers=2", "train.batch=16", "train.max_steps=3"]

    job = submit(*script, f"output={tmp_path / 'output'}")
    assert job.returncode == 0, job.stdout
    assert results(tmp_path / "output")["pretrain"]["metrics"]["steps"] == 3

    job = submit(*script, "output=runs/lost")
    assert job.returncode != 0 and "temporary copy" in job.stdout


def test_an_ablation_sweep(submit, tmp_path):
    words = [
        "scale=toy",
        "train.max_steps=2",
        "finetune.max_steps=2",
        "finetune.crops=1",
        "model.width=4",
    ]
    job = submit(
        "experiments/table7.py", *words, "only=cspc_2_finetune", "seed=0,1", f"output={tmp_path}"
    )
    assert job.returncode == 0, job.stdout
    assert [results(tmp_path)[f"cspc_2_finetune[seed={seed}]"]["status"] for seed in (0, 1)] == [
        "done"
    ] * 2
