import os
import shutil
from pathlib import Path

import pytest

from csj_ray.config.data import DataConfig
from csj_ray.datasets import open_dataset
from csj_ray.orchestration.session import local_environment
from csj_ray.storage import user_cache

os.environ.update(local_environment())  # before any test imports Ray
os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent)  # workers import tests.kinds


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


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CSJ_REAL_DATA"):
        pytest.skip("CSJ_REAL_DATA is not set")
    return Path(os.environ["CSJ_REAL_DATA"]).resolve()


@pytest.fixture(scope="session")
def toy(private_cache):
    return open_dataset(DataConfig(dataset="toy"), user_cache())


@pytest.fixture
def toy_copy(toy, tmp_path):
    """The toy set in a folder that a test may damage."""
    return Path(shutil.copytree(toy.root.path, tmp_path / "videos"))
