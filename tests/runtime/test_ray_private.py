"""What needs no running Ray. The module's other parts are tried in `tests/runtime/on_ray`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import csj_ray
from csj_ray.runtime import ray_private


def test_no_other_module_reaches_into_ray():
    private = re.compile(
        r"ray[\w.]*\._|ray\.(train\.v2|autoscaler|core|experimental)|_base_exc|\bPlacementGroup\(|"
        r"unittest|\"_generator"
    )
    files = Path(csj_ray.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text())] == ["ray_private.py"]


def test_a_workers_exception_is_unwrapped():
    from ray.train.v2._internal.exceptions import UserExceptionWithTraceback

    error = TypeError()
    assert ray_private.raised_by_worker(UserExceptionWithTraceback(error, "")) is error


def test_backpressure_is_switched_off():
    from ray.data import DataContext
    from ray.data._internal.execution.backpressure_policy import get_backpressure_policies

    options = ray_private.without_backpressure(context := DataContext())
    assert get_backpressure_policies(context, {}, None) == []
    ray_private.ray.remote(**options)(lambda: (yield))  # Ray refuses an unknown option


@pytest.mark.parametrize(("before", "listens"), [("import ray; ", "True"), ("", "False")])
def test_it_shows_whether_ray_was_imported_too_soon(before, listens, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1")
    code = f"""{before}from csj_ray.runtime.session import Session; Session("local")
from csj_ray.runtime.ray_private import *; print(listens_beyond_this_machine())"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == listens
