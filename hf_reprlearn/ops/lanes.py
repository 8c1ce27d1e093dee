"""Running two jobs of many small torch operations at once, each on half of torch's threads.

Threads that share small operations mostly wait for Python. In two lanes, one multiplies while the other interprets.
"""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_SHARES = 3  # with a job of more than a third of the work, one lane would be idle for too long


@cache
def _thread_setters() -> list[Callable[[int], object]]:
    """Find the settings of torch's libraries that hold for the calling thread alone, or none unless all are there.

    `torch.set_num_threads` would also change those of the process.
    """
    names = ["omp_set_num_threads"] + ["MKL_Set_Num_Threads_Local"] * torch.backends.mkl.is_available()
    try:
        library = ctypes.CDLL(torch._C.__file__)
        return [getattr(library, name) for name in names] if torch.backends.openmp.is_available() else []
    except (OSError, AttributeError):
        return []


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # torch sets a new thread up at its first use, which must not come later
    for setter in _thread_setters():
        setter(count)


def map_in_lanes(function: Callable[[Item], Result], items: Sequence[Item], costs: Sequence[float]) -> list[Result]:
    """Return a function's result for each item, from two threads if the `costs` can be shared evenly.

    A new thread has none of the caller's modes, such as `inference_mode`, so the function has to enter them.
    """
    threads = torch.get_num_threads()
    if threads < 2 or not items or sum(costs) < _LEAST_SHARES * max(costs) or not _thread_setters():
        return list(map(function, items))
    order, shares = sorted(range(len(items)), key=lambda at: -costs[at]), [threads // 2, threads - threads // 2]
    with ThreadPoolExecutor(2, "hf_reprlearn", lambda: _use_threads(shares.pop())) as lanes:
        results = dict(zip(order, lanes.map(function, [items[at] for at in order]), strict=True))
    return [results[at] for at in range(len(items))]
