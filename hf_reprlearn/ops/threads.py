"""Running kernels that release the GIL on as many threads as torch may use."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

import torch

Item = TypeVar("Item")


class Threads:
    """The caller and some helpers. They start when first needed, again after a fork, and end with this object."""

    def __init__(self) -> None:
        self._pools: dict[tuple[int, int], ThreadPoolExecutor] = {}

    def run(self, function: Callable[[], object], most: int, meanwhile: Callable[[], object] | None = None) -> None:
        """Call a function at once on up to `most` threads. Each call must go on until no work is left to take.

        If helpers share the work, the caller first calls `meanwhile`, and then joins them.
        """
        threads = torch.get_num_threads()
        if min(threads, most) < 2:
            function()
            return
        if (pool := self._pools.get(key := (os.getpid(), threads))) is None:
            pool = ThreadPoolExecutor(threads - 1, "hf_reprlearn")
            self._pools = {key: pool}
        helpers: list[Future[object]] = []
        with suppress(RuntimeError):  # No thread can start, as after the main one has ended.
            helpers.extend(pool.submit(function) for _ in range(min(threads, most) - 1))
        try:
            if helpers and meanwhile is not None:
                meanwhile()
            function()
        finally:
            wait(started := [helper for helper in helpers if not helper.cancel()])
        for helper in started:
            helper.result()

    def for_each(self, function: Callable[[Item], object], items: Iterable[Item]) -> None:
        """Call a function on each item, in any order."""
        waiting = iter(listed := list(items))
        self.run(lambda: [function(item) for item in waiting], len(listed))
