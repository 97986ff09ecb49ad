"""Settings of the C allocator, for processes that make and free large arrays all the time."""

import ctypes
import platform
from contextlib import suppress

import numpy as np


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


def use_huge_pages() -> None:
    """After `keep_freed_memory`: the next gigabyte of the heap takes one page fault for each 2 MB.

    NumPy asks the kernel for huge pages behind a large array. They cost nothing until they are
    used, and the request outlasts the array, since the heap keeps its place.
    """
    with suppress(MemoryError):  # a limit on address space
        np.empty(1 << 30, np.uint8)
