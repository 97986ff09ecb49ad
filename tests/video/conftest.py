import pytest

from csj_ray import retries
from tests.video.clips import write


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0)
    monkeypatch.setattr(retries, "DISK_PATIENCE", 0)


@pytest.fixture
def plain(tmp_path):
    return write(tmp_path / "plain.mp4")
