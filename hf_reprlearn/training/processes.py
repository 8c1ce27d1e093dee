"""Coordination between the processes of a distributed run. With one process, nothing is communicated."""

import gc
from collections.abc import Callable
from typing import TypeVar

import torch
from accelerate.utils import broadcast_object_list
from torch import distributed

from hf_reprlearn.errors import UserError

T = TypeVar("T")


def is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def is_first() -> bool:
    """Return whether this is rank 0, the only process that writes files and prints."""
    return not is_distributed() or distributed.get_rank() == 0


def on_first(function: Callable[[], T]) -> T:
    """Call a function in the first process only. Every process gets its result, or raises its `UserError`."""
    if not is_distributed():
        return function()
    outcome: list[T | UserError | None] = [None]
    if is_first():
        try:
            outcome = [function()]
        except UserError as error:
            outcome = [error]
    (result,) = broadcast_object_list(outcome)
    if isinstance(result, UserError):
        raise result
    return result


def highest(value: int, device: torch.device) -> int:
    """Return the highest of every process's value."""
    if not is_distributed():
        return value
    values = torch.tensor(value, device=device)
    distributed.all_reduce(values, distributed.ReduceOp.MAX)
    return int(values)


def leave_group() -> None:
    """Destroy the process group, if there is one, and wait for its threads.

    gloo joins its threads only when the last reference to the group goes. One that is still freeing a tensor as Python
    exits aborts the process. A finished `Trainer` refers to itself, and holds the group until it is collected.
    """
    if is_distributed():
        gc.collect()
        distributed.destroy_process_group()
