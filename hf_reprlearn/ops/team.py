"""Running kernels that release the GIL on torch's own OpenMP threads.

After each parallel operation those threads spin for some milliseconds. Between torch's operations, threads of our own
would have to share the cores with them.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _parallel_region() -> Any:
    """Return `GOMP_parallel` of the OpenMP library that torch has loaded, or None."""
    try:
        function = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (OSError, AttributeError):
        return None
    function.argtypes, function.restype = [_Callback, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return function


def has_team() -> bool:
    """Whether `run_in_team` can use as many threads as torch does."""
    return torch.get_num_threads() == 1 or _parallel_region() is not None


def run_in_team(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Return each job's result. The jobs must not call torch, whose modes the other threads do not have."""
    threads, region = torch.get_num_threads(), _parallel_region()
    if region is None or min(threads, len(jobs)) < 2:
        return [job() for job in jobs]
    waiting, results, errors = iter(list(enumerate(jobs))), {}, []

    def work(_: object) -> None:
        try:
            for number, job in waiting:
                results[number] = job()
        except BaseException as error:  # ctypes would print it and go on
            errors.append(error)

    region(_Callback(work), None, threads, 0)  # for a smaller team OpenMP would end threads, and start them again
    if errors:
        raise errors[0]
    return [results[number] for number in range(len(jobs))]
