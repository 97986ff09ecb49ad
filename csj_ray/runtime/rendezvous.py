"""Joins the training workers into one process group, and proves that they can exchange."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import timedelta
from typing import Any

import psutil
import torch
from torch import distributed

from csj_ray.nodes.failures import one_line

SECONDS = 120  # NCCL may take half a minute to map 32 GPUs; a blocked port would hang it
LATER_SECONDS = 1800


def use_interface_of(address: str) -> None:
    """Gloo would go by the host's name, which many machines resolve to their own loopback."""
    for name, addresses in psutil.net_if_addrs().items():
        if address in (each.address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)


def join(
    store: Callable[[], Any],
    rank: int,
    world: int,
    device: torch.device,
    machines: Sequence[str],
    patience: float = 0,
) -> Any:
    """Returns a second group, on gloo. One all-reduce has gone through each.

    Later, workers wait for one that is held up by storage, or for `patience` seconds by decoders.
    """
    timeout = timedelta(seconds=LATER_SECONDS + patience)
    joined = Future[Any]()

    def attempt() -> None:
        try:
            joined.set_result(_exchange(store(), rank, world, device, timeout))
        except Exception as error:
            joined.set_exception(error)

    # NCCL's first call heeds no timeout, so it is left behind in a thread if it hangs.
    threading.Thread(target=attempt, daemon=True).start()
    try:
        return joined.result(SECONDS)
    except Exception as error:
        cause = one_line(error) if joined.done() else f"no answer in {SECONDS} s"
        settings = "GLOO_SOCKET_IFNAME"
        if device.type == "cuda":
            settings += ", NCCL_SOCKET_IFNAME, NCCL_IB_DISABLE and NCCL_P2P_DISABLE"
            settings += " (NCCL_DEBUG=INFO shows what NCCL tries)"
        raise ConnectionError(
            f"The first all-reduce among {', '.join(machines)} failed ({cause}); open all ports "
            f"between these machines, and look at {settings}."
        ) from error


def _exchange(store: Any, rank: int, world: int, device: torch.device, timeout: timedelta) -> Any:
    if device.type == "cuda":
        torch.cuda.set_device(device)  # each thread has its own
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=world, timeout=timeout
    )
    peers: Any = distributed.new_group(backend="gloo", timeout=timeout)
    for group, count in ((peers, torch.ones(1)), (None, torch.ones(1, device=device))):
        distributed.all_reduce(count, group=group)
        if count.item() != world:
            raise RuntimeError(f"{world} ones add up to {count.item()}")
    return peers
