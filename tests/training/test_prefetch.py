import threading
from itertools import count

import numpy as np
import pytest
import torch

from csj_ray.training.prefetch import RING, on_host, prefetched
from tests.running import wait_for


def item(number):
    rng = np.random.default_rng(number)
    frames = rng.integers(0, 256, (1 + number % 7, 33, 3), np.uint8)
    frames.flags.writeable = False  # as from the object store
    small = {"flags": rng.random(3) < 0.5, "label": np.array(number), "mix": rng.random((2, 5)).T}
    return {"frames": frames, "name": f"n{number}", **small}


def test_items_of_any_shape_and_type_arrive_whole_and_in_order(device):
    arrived = 0
    for arrived, moved in enumerate(prefetched(map(item, range(40)), device), 1):
        wanted = item(arrived - 1)
        assert moved.pop("name") == wanted.pop("name")
        wanted = {name: torch.tensor(array, device=device) for name, array in wanted.items()}
        torch.testing.assert_close(moved, wanted, rtol=0, atol=0)
    assert arrived == 40


def test_the_thread_reads_a_ring_ahead_spares_the_item_in_use_and_ends_with_its_reader(device):
    taken, before = [], set(threading.enumerate())
    items = prefetched(({"n": np.array(taken.append(n) or n)} for n in count()), device)
    first = next(items)
    (thread,) = set(threading.enumerate()) - before
    wait_for(lambda: len(taken) == RING)
    thread.join(0.1)
    assert len(taken) == RING and first["n"] == 0
    items.close()
    thread.join(30)
    assert not thread.is_alive()


def test_an_error_reaches_the_reader_after_the_items_before_it(device):
    items = prefetched(({"n": np.array(1 // n)} for n in (1, 0)), device)
    assert next(items)["n"] == 1
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_results_come_back_in_order(device):
    results = ((n, torch.full((1000,), n, device=device) * 2) for n in range(600))
    assert [(n, t[-1].item()) for n, t in on_host(results)] == [(n, 2 * n) for n in range(600)]
