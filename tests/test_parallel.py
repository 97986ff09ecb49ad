import os
import subprocess
import sys

import pytest

from csj_ray import parallel
from csj_ray.errors import UserError


@pytest.mark.parametrize(("items", "shared"), [(0, 0), (3, 0), (10, 7)])
def test_only_what_is_left_after_a_while_is_shared(items, shared, monkeypatch):
    here, there = [], []  # an item takes a second
    monkeypatch.setattr(parallel, "time", type("Clock", (), {"monotonic": here.__len__}))
    results = parallel.sharing_after(
        2.5, lambda _, rest: map(there.append, rest), here.append, range(items)
    )
    assert len(list(results)) == items
    assert here + there == list(range(items)) and len(there) == shared


def test_a_users_error_comes_back_from_another_process_as_itself():
    def refuse(item):
        raise UserError(f"Not {item}.")

    with pytest.raises(UserError, match=r"^Not 7\.$"):
        list(parallel._on_processes(refuse, [7]))


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_script_without_a_main_guard_uses_all_cores_and_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, time\n"
        "from csj_ray.parallel import map_on_cores\n"
        "work = lambda n: (time.sleep(0.3 if n < 2 else 0), n, os.getpid())\n"
        "_, numbers, pids = zip(*map_on_cores(work, range(6)))\n"
        "print(*numbers, pids.count(os.getpid()))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("0 1 2 3 4 5 1\n", "")
