"""Count what makes a small job slow on a GPU, without one: launches, waits for the device, and graph breaks.

`residents` are the modules and tensors that would be on the device. A job runs once before it is counted, so what it
does only the first time is left out.
"""

from collections.abc import Callable
from typing import Any

import torch

from benchmarks.pretend_gpu import PretendGpu
from benchmarks.private_api import TorchDispatchMode, explain

Job = Callable[[], object]


class OperationCounter(TorchDispatchMode):
    """Counts the ATen operations that reach a backend, forward and backward, apart from views, which launch nothing.

    An operation is one kernel or a few: `logsumexp` counts once.
    """

    count = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not operation.is_view
        return operation(*args, **(kwargs or {}))


def operations(job: Job, *residents: Any) -> int:
    """Return the number of tensor operations in a job, on the branches that it takes on a GPU."""
    gpu = PretendGpu(*residents)
    with gpu.running():
        job()
    with gpu.running(), OperationCounter() as counter:
        job()
    return counter.count


def synchronisations(job: Job, *residents: Any) -> list[str]:
    """Return the cause and the line of each time that the host would wait for a GPU, as `PretendGpu` defines it."""
    gpu = PretendGpu(*residents)
    with gpu.running():
        job()
    with gpu.running() as waits:
        job()
    return waits


def graph_breaks(function: Callable[..., object], **inputs: Any) -> int:
    """Return how many graphs `torch.compile` cuts a call into on the CPU, less one."""
    function(**inputs)
    try:
        return explain(function)(**inputs).graph_break_count
    finally:
        torch.compiler.reset()
