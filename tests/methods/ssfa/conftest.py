import pytest

from tests.methods.ssfa import downloads


@pytest.fixture(scope="session")
def roots(tmp_path_factory):
    """A small download of each format."""
    folders = {}
    for name in ("norb", "cifar100", "kitti", "sun397", "voc_actions"):
        folders[name] = tmp_path_factory.mktemp(name)
        getattr(downloads, name)(folders[name])
    return folders
