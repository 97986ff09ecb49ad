"""What the hardware can do, and how to get the most from it."""

import ctypes
import platform

import torch


def cpu_has_bf16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def gpu_has_bf16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def prepare(device: torch.device, threads: int) -> None:
    torch.set_num_threads(threads)
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
    else:
        keep_freed_memory()


def keep_freed_memory() -> None:
    """Stops glibc from handing large blocks back to the kernel as soon as they are freed.

    Otherwise every step pays a page fault for each 4 kB of its activations.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_max, arena_max = -1, -2, -4, -8  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(arena_max, 1)  # other threads' arenas cannot hold blocks over 64 MB
        libc.mallopt(top_pad, 64 << 20)  # or those that exist, as under Ray, unmap what is empty
