import pickle
import subprocess
import sys

import pytest
import torch

from csj_ray.errors import UserError
from csj_ray.nodes.failures import explain
from csj_ray.retries import StorageError, StorageRefusal
from csj_ray.runtime.inspection import inspect
from tests.kinds import acting, times_run
from tests.running import recipe_file, run


def raised(function):
    with pytest.raises(Exception) as caught:
        function()
    return caught.value


@pytest.mark.parametrize(
    ("error", "may_retry"),
    [
        (TypeError("no"), False),
        (KeyError("clip"), False),
        (ModuleNotFoundError("my_lab"), False),
        (UserError("No."), False),
        (StorageRefusal("ACCESS_DENIED"), False),
        (raised(lambda: torch.ones(2) + torch.ones(3)), False),
        (raised(lambda: torch.ones(2, 3) @ torch.ones(2, 3)), False),
        (raised(lambda: torch.ones(4).view(3)), False),
        (raised(lambda: torch.nn.Conv2d(3, 1, 1)(torch.ones(1, 2, 4, 4))), False),
        (RuntimeError("CUDA error: no kernel image is available for execution"), False),
        (RuntimeError("Connection closed by peer"), True),
        (torch.distributed.DistBackendError("NCCL error"), True),
        (StorageError("Storage failed 40 times"), True),
    ],
)
def test_only_a_fault_that_can_pass_is_retried(error, may_retry):
    assert explain(error, "train.micro_batch").may_retry is may_retry


def test_the_cause_is_one_plain_line_with_its_place():
    error = RuntimeError("\x1b[36mNCCL error\x1b[39m in a.cpp\nLast error:\nno route\n")
    failure = pickle.loads(pickle.dumps(explain(error, "", "Worker 9 on b")))
    assert failure.message == "Worker 9 on b: RuntimeError: NCCL error in a.cpp ... no route"


def test_running_out_of_gpu_memory_names_the_setting_and_is_not_retried(tmp_path):
    nodes = {"greedy": {"kind": "tests.kinds:TRAINING", "set": {"finetune.max_steps": 1}}}
    found = run(tmp_path, recipe_file(tmp_path, nodes | acting(mistyped=[])), code=1)
    assert found["greedy"]["error"] == "The GPU ran out of memory; lower finetune.micro_batch."
    assert found["mistyped"]["error"].startswith("TypeError: unsupported operand")
    assert times_run(tmp_path, "greedy") == times_run(tmp_path, "mistyped") == 1


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("CUDA error: no kernel image is available", "no kernel image"),
        ("The NVIDIA driver on your system is too old", "too old"),
        ("CUDA error: out of memory", None),  # another job is using it
    ],
)
def test_a_machine_tries_its_gpu(message, fault, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError(message)

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert inspect([], {}, 0).fault is None
    assert fault in inspect([], {}, 8).fault if fault else inspect([], {}, 8).fault is None


def test_a_first_exchange_that_hangs_names_the_machines_and_the_settings(tmp_path):
    code = """if True:
        import os, sys, torch
        from csj_ray.runtime import rendezvous
        rendezvous.SECONDS = 0.5
        store = lambda: torch.distributed.FileStore(sys.argv[1], 2)  # the other never comes
        try:
            rendezvous.join(store, 0, 2, torch.device("cpu"), ["a", "b"])
        except ConnectionError as error:
            print(error, flush=True)
        os._exit(0)
    """
    said = subprocess.check_output([sys.executable, "-c", code, tmp_path / "store"], text=True)
    assert "among a, b failed (no answer in" in said and "GLOO_SOCKET_IFNAME" in said
