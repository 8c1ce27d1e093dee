"""Compiling CPU kernels with numba. They release the GIL, check no bounds, and are cached on the disk."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], reorder: bool = False) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"} if reorder else False}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written to.
        return numba.njit(function, **options)


def vectorised_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let sums be reordered, which dot products need in order to vectorise. NaN and inf keep their meaning."""
    return kernel(function, reorder=True)
