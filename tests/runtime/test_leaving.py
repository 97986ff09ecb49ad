import subprocess
import sys

import pytest

from csj_ray.runtime.leaving import leave_cluster

PROGRAM = """
import atexit
from csj_ray.runtime.leaving import leave_cluster, run_as_program

def shutdown(): print("torn down")

def main():
    atexit.register(print, "tidied")
    atexit.register(shutdown)
    {}
    print("results")
    return 3

raise SystemExit(run_as_program(main))
"""


@pytest.mark.parametrize(
    ("line", "printed"),
    [("leave_cluster(shutdown)", "results\ntidied\n"), ("", "results\ntorn down\ntidied\n")],
)
def test_the_program_ends_with_its_output_and_code_and_without_the_teardown(line, printed):
    command = [sys.executable, "-c", PROGRAM.format(line)]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout) == (3, printed)


def test_a_users_own_script_disconnects_at_once():
    calls = []
    leave_cluster(lambda: calls.append("shutdown"))
    assert calls == ["shutdown"]
