import os
import shutil
from pathlib import Path

import pytest
import torch

from csj_ray.config.data import DataConfig
from csj_ray.datasets import open_dataset
from csj_ray.runtime.session import local_environment
from csj_ray.storage import Location, user_cache
from tests.sites import Site
from tests.startup import sitecustomize  # noqa: F401

os.environ.update(local_environment())  # before any test imports Ray
os.environ.update(RAY_worker_niceness="0")  # or its tests starve beside the others
TESTS = Path(__file__).parent  # workers import tests.kinds
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (TESTS.parent, TESTS / "startup")))

HAS_GPU = torch.cuda.is_available()
_GPUS = {name: getattr(torch.cuda, name) for name in ("is_available", "device_count")}
_VISIBLE = os.environ.get("CUDA_VISIBLE_DEVICES")


@pytest.hookimpl(tryfirst=True)  # xdist reads the marks in this same hook
def pytest_collection_modifyitems(items):
    """A file's tests share a process, and so do all that start Ray: one cluster at a time."""
    on_ray = {item for item in items if item.path.parent.name == "on_ray"}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ray" if item in on_ray else item.path.stem))
    items.sort(key=lambda item: item not in on_ray)  # they take longest, so they start first


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps indexes and frame caches out of the user's own cache folder."""
    os.environ["CSJ_CACHE"] = str(tmp_path_factory.mktemp("csj-cache"))
    os.environ["CSJ_LOCAL_COPY"] = str(tmp_path_factory.mktemp("csj-copy"))


@pytest.fixture(scope="session", autouse=True)
def no_gpus():
    """A test sees a GPU only through `device`: most want several workers, or the very same bits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(torch.cuda, "is_available", lambda: False)
        patch.setattr(torch.cuda, "device_count", lambda: 0)
        yield


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """The test, and any process that it starts, takes this device by default."""
    if request.param == "cuda":
        if not HAS_GPU:
            pytest.skip("there is no GPU")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", (_VISIBLE or "0").partition(",")[0])
        for name, function in _GPUS.items():
            monkeypatch.setattr(torch.cuda, name, function)
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # for tight tolerances
    return torch.device(request.param)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CSJ_REAL_DATA"):
        pytest.skip("CSJ_REAL_DATA is not set")
    return Path(os.environ["CSJ_REAL_DATA"]).resolve()


@pytest.fixture(scope="session")
def toy(private_cache):
    return open_dataset(DataConfig(dataset="toy"), user_cache())


@pytest.fixture
def site(tmp_path):
    return Site(Location.of(tmp_path))


@pytest.fixture
def toy_copy(toy, tmp_path):
    """The toy set in a folder that a test may damage."""
    return Path(shutil.copytree(toy.root.path, tmp_path / "videos"))
