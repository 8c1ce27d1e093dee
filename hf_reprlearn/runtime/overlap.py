"""Preparing the next inputs in a second thread while a model, whose kernels release the GIL, reads the current ones."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")


def prepared_ahead(prepare: Callable[[Item], Prepared], items: Iterable[Item]) -> Iterator[Prepared]:
    """Like `map`, but prepare each later item in a thread while the caller works on the one before.

    Only `prepare` runs in that thread, so it must touch nothing that the caller's work changes. The items are read in
    the caller's thread, one ahead. An error comes after the results of the items before it. One item needs no thread.
    """
    waiting = iter(items)
    try:
        result: Callable[[], Prepared] = partial(prepare, next(waiting))
    except StopIteration:
        return
    while True:
        ready = result()
        try:
            result = _started(prepare, next(waiting))
        except Exception as error:
            yield ready
            if isinstance(error, StopIteration):
                return
            raise
        yield ready


def _started(function: Callable[[Item], Prepared], item: Item) -> Callable[[], Prepared]:
    """Start a call in a thread of its own. Return a function that waits for its result, or raises its error."""
    outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def call() -> None:
        try:
            outcome.put((function(item), None))
        except BaseException as error:
            outcome.put((None, error))

    def result() -> Prepared:
        value, error = outcome.get()
        if error is not None:
            raise error
        return value

    threading.Thread(target=call).start()
    return result
