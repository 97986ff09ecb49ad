import os

import pytest

from csj_ray.orchestration import session, streams


@pytest.mark.parametrize(
    ("runtime", "cores", "items", "shared"),
    [
        ("local", 2, 20, 0),
        ("local", 2, 1000, 997),
        ("local", 16, 20, 17),
        ("local", 1, 1000, 0),
        ("debug", 16, 1000, 0),
    ],
)
def test_a_job_goes_to_ray_once_that_would_be_quicker(runtime, cores, items, shared, monkeypatch):
    here, there = [], []  # an item takes a second
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(session, "time", type("Clock", (), {"monotonic": here.__len__}))
    monkeypatch.setattr(session, "usable_cores", lambda: cores)
    monkeypatch.setattr(session.Session, "start", lambda self: None)
    monkeypatch.setattr(streams, "RayMapper", lambda _: lambda _, rest: map(there.append, rest))
    assert len(list(session.Session(runtime).map(here.append, range(items)))) == items
    assert here + there == list(range(items)) and len(there) == shared
