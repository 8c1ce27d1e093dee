"""Keeping the memory that one training step frees for the next.

glibc hands the top of its heap back to the system after each backward pass, and the next forward pass then faults every
page in again, on one thread. That can be a tenth of a step on a CPU.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # the parameters of mallopt(3)
_LARGEST_BLOCK = 2**25  # as far as glibc raises the second by itself; it keeps the first at twice that
_KEPT = 2**30


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Let the heap keep up to 1 GB of free memory, unless the environment tunes it. It is handed back at the end."""
    is_tuned = any(name.startswith("MALLOC_") and name.endswith("_THRESHOLD_") for name in os.environ)
    if is_tuned or "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _LARGEST_BLOCK)
    libc.mallopt(_TRIM_THRESHOLD, _KEPT)
    try:
        yield
    finally:
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_BLOCK)
        libc.malloc_trim(0)
