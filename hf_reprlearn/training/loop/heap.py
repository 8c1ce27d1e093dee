"""Keeping the memory that one training step frees for the next.

glibc returns the top of its heap to the system after each backward pass, and the next forward pass then faults every
page in again, on one thread. That can be a tenth of a step on a CPU.

Setting one of glibc's thresholds turns their automatic adjustment off for the rest of the process, and nothing turns it
on again. So the heap is tuned only for a command, whose process ends with the run, and never for a caller in Python.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # the parameters of mallopt(3)
_LARGEST_BLOCK = 2**25  # as far as glibc raises the second by itself; it keeps the first at twice that
_KEPT = 2**30
_MAY_TUNE = ContextVar("may_tune", default=False)


@contextmanager
def owning_process() -> Iterator[None]:
    """Allow `keeping_freed_memory` to tune the heap within this block."""
    token = _MAY_TUNE.set(True)
    try:
        yield
    finally:
        _MAY_TUNE.reset(token)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Within `owning_process`, keep up to 1 GB of freed memory until the end, unless the environment tunes glibc."""
    is_tuned = any(name.startswith("MALLOC_") and name.endswith("_THRESHOLD_") for name in os.environ)
    is_tuned = is_tuned or "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if is_tuned or not _MAY_TUNE.get() or platform.libc_ver()[0] != "glibc":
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
