"""Compiling CPU kernels with numba. They release the GIL, check no bounds, and are cached on the disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """numba's cache, except that a kernel which cannot be stored, as on a full disk, still runs."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            with suppress(OSError):
                self.flush()  # the index is written first, and may now point to an older version's code


def kernel(function: Callable[..., Any], reorder: bool = False) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"} if reorder else False}
    dispatcher = numba.njit(function, **options)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache can be written to.
        dispatcher._cache = _OptionalCache(function)  # what `cache=True` does with the stock class
    return dispatcher


def vectorised_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let sums be reordered, which dot products need in order to vectorise. NaN and inf keep their meaning."""
    return kernel(function, reorder=True)
