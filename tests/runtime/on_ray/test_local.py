"""runtime=local, as a user starts it."""

import os
import signal
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
import ray

from csj_ray.datasets.account import as_paragraph
from csj_ray.runtime.session import local_environment
from tests.running import PRETRAIN, checkpoint_steps, launch, results, run, wait_for
from tests.runtime.on_ray.processes import descendants, listening_addresses, titled

LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}


def test_only_the_api_server_probes_for_a_cloud():
    """A local run leaves that server out. If a new Ray probes from elsewhere, this says where."""
    root = Path(ray.__file__).parent
    probes = ("get_cloud_from_metadata_requests(", "get_cluster_config_to_report(")
    callers = {
        str(file.relative_to(root))
        for file in root.rglob("*.py")
        if "tests" not in file.parts and any(call in file.read_text() for call in probes)
    }
    assert callers == {
        "_common/usage/usage_lib.py",
        "dashboard/modules/usage_stats/usage_stats_head.py",
        "autoscaler/_private/_azure/node_provider.py",
    }


def damage(folder):
    files = sorted(folder.glob("UCF-101/*/*g09_c01*"))[:5]
    truncated, empty, text, sound, missing = files
    truncated.write_bytes(truncated.read_bytes()[:3000])
    empty.write_bytes(b"")
    text.write_text("<html>This video is unavailable.</html>")
    with av.open(sound, "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    missing.unlink()
    return [file.name for file in files]


def test_two_workers_stay_on_the_machine_survive_ctrl_c_and_name_broken_files(
    toy_copy, tmp_path, private_home
):
    broken, output = damage(toy_copy), tmp_path / "output"
    words = [
        *PRETRAIN,
        "data.dataset=auto",
        f"data.root={toy_copy}",
        "train.max_steps=120",
        "log_every=1",
    ]
    plain = {name: value for name, value in os.environ.items() if name not in local_environment()}
    options = {"env": plain, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = launch(
        output, *words, "train.workers=2", runtime="local", start_new_session=True, **options
    )
    wait_for(lambda: list(output.glob("tensorboard/pretrain*/*")), process)

    running = descendants(process.pid)
    (raylet,) = titled(process.pid, "raylet/raylet")
    addresses, settings = (
        listening_addresses([process.pid, *running]),
        Path(f"/proc/{raylet}/environ").read_text(),
    )
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    printed = process.communicate(timeout=120)[0]
    assert addresses and addresses <= LOOPBACK
    assert "RAY_AUTH_MODE=token\0" in settings and "RAY_USAGE_STATS_ENABLED=0\0" in settings
    for server in ("dashboard/dashboard.py", "log_monitor.py"):
        assert not any(server in command for command in running.values())
    said = printed.replace(as_paragraph(results(output)["cache"]["data"]) + "\n", "")
    assert process.returncode == 130 and len(said.splitlines()) < 20, printed
    (stopped_at,) = checkpoint_steps(output)

    # The rest is done by one worker, and then held against debug mode's whole run.
    process = launch(output, *words, runtime="local", **options)
    printed = process.communicate(timeout=240)[0]
    assert process.returncode == 0 and all(name in printed for name in broken), printed
    entry = results(output)["pretrain"]
    assert {Path(each["path"]).stem for each in entry["left_out"]} == {
        Path(name).stem for name in broken
    }
    assert (entry["metrics"]["steps"], entry["metrics"]["resumed_from_step"]) == (120, stopped_at)
    in_debug = run(tmp_path / "debug", *words)["pretrain"]
    assert entry["metrics"]["loss"] == pytest.approx(in_debug["metrics"]["loss"], rel=1e-6)
