"""What the hardware can do, and how to get the most from it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from csj_ray.allocator import keep_freed_memory
from csj_ray.errors import UserError


def cpu_has_bf16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def gpu_has_bf16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def prepare(device: torch.device, threads: int) -> None:
    torch.set_num_threads(threads)
    if device.type == "cuda":
        if device.index is not None:
            torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        keep_freed_memory()


@contextmanager
def deterministic_kernels() -> Iterator[None]:
    """Allows only kernels that give the same bits each time."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.benchmark = False  # its search goes by timing
    torch.use_deterministic_algorithms(True)
    try:
        yield
    except RuntimeError as error:
        operation, found, _ = str(error).partition(" does not have a deterministic implementation")
        if not found:
            raise
        raise UserError(
            f"compute.deterministic=true cannot hold: torch has no deterministic {operation} on "
            "this device; set it to false, or train on another device."
        ) from error
    finally:
        torch.use_deterministic_algorithms(False)
