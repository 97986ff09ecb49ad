"""`csj_ray.run` in a program that has a Ray of its own."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from csj_ray.runtime.session import local_environment
from tests.kinds import acting, times_run
from tests.running import recipe_file, wait_for
from tests.runtime.on_ray.processes import descendants, listening_addresses
from tests.runtime.on_ray.test_local import LOOPBACK

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("private_home")]
START = "import os, sys, ray, csj_ray\nrecipe, output = sys.argv[1:]\n"


def program(code, recipe, output, **options):
    command = [sys.executable, "-c", START + code, str(recipe), str(output)]
    return subprocess.Popen(command, **options)


def test_an_imported_ray_opens_nothing_and_the_run_ends_with_its_caller(tmp_path):
    plain = {name: value for name, value in os.environ.items() if name not in local_environment()}
    recipe = recipe_file(tmp_path, acting(slow=[], child=["slow"]))
    process = program("csj_ray.run(recipe, output=output)", recipe, tmp_path, env=plain)
    wait_for(lambda: times_run(tmp_path, "slow"), process)
    started = descendants(process.pid)
    addresses = listening_addresses([process.pid, *started])
    process.send_signal(signal.SIGKILL)
    process.wait()
    wait_for(lambda: list(tmp_path.glob(".scratch/*/stop")), seconds=20)
    (tmp_path / "release.ran").touch()
    alive = lambda: [p for p in psutil.process_iter(["status"]) if p.pid in started]  # noqa: E731
    wait_for(lambda: all(p.info["status"] == "zombie" for p in alive()), seconds=60)
    assert addresses and addresses <= LOOPBACK
    assert times_run(tmp_path, "child") == 0


def test_a_started_ray_is_used_twice_and_left_running(tmp_path):
    code = """from csj_ray.runtime.ray_private import init_without_servers
init_without_servers(num_cpus=2)
for seed in (1, 2):
    assert csj_ray.run(recipe, output=output, seed=seed)["a"].metrics == {"value": seed}
    assert ray.is_initialized() and not ray.util.list_named_actors()
assert ray.get(ray.remote(num_cpus=2)(lambda: 7).remote(), timeout=60) == 7
"""
    recipe = recipe_file(tmp_path, {"a": {"kind": "tests.kinds:ACT"}})
    assert program(code, recipe, tmp_path).wait(240) == 0
    (record, _) = (file.read_text() for file in tmp_path.glob("runs/*/run.json"))
    assert '"runtime": "cluster"' in record and os.environ["CSJ_CACHE"] in record
