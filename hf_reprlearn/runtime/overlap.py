"""Preparing the next inputs while other threads run a model's kernels on the current ones."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class ReadAhead(Iterator[Item], Generic[Item]):
    """An iterator whose next item can be made early, at a moment when its thread would otherwise share a kernel's work.

    It has no thread of its own. So a user's iterator and functions run in the caller's thread, and nothing competes
    with the caller for the GIL. At most one item is held, and an error is raised where that item would have come.
    """

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = iter(items)
        self._held: list[Item] = []
        self._error: Exception | None = None

    def read_ahead(self) -> None:
        """Make the next item now, unless that has been done."""
        if not self._held and self._error is None:
            try:
                self._held.append(next(self._items))
            except Exception as error:  # `StopIteration` too
                self._error = error

    def __next__(self) -> Item:
        if self._error is not None:
            raise self._error
        return self._held.pop() if self._held else next(self._items)
