"""Preparing many batches at once, ahead of their steps, for collators that have a method `collate_many`.

The rows are then read in one call, and a word that several batches share is encoded once. A thread would not help: this
work holds the GIL, and the training kernels keep every core busy while it is free.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from datasets import Dataset

ROWS_AHEAD = 1024


def collates_ahead(collator: Any) -> bool:
    """Whether the collator's own class defines `collate_many`. An inherited one would bypass its `__call__`."""
    return "collate_many" in vars(type(collator))


@dataclass
class WithUpcoming:
    """A batch sampler that gives each batch's indices with those of the next batches in its group."""

    batches: Any

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[list[list[int]]]:
        batches = iter(self.batches)
        for first in batches:
            group = [first, *islice(batches, ROWS_AHEAD // (len(first) or ROWS_AHEAD))]
            yield from (group[position:] for position in range(len(group)))


class PreparedBatches:
    """The data set for `WithUpcoming`. Asked for a batch that is not ready, it prepares the upcoming ones too.

    Args:
        rows: The examples.
        collate_many: Maps lists of rows to their batches.
        collate_empty: Makes the batch of a process that has no rows in a step.
    """

    def __init__(
        self, rows: Dataset, collate_many: Callable[[list[Any]], Sequence[Any]], collate_empty: Callable[[], Any]
    ) -> None:
        self.rows, self.collate_many, self.collate_empty = rows, collate_many, collate_empty
        self.ready: dict[tuple[int, ...], Any] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.rows[index]

    def __getitems__(self, upcoming: list[list[int]]) -> Any:
        if not upcoming[0]:
            return self.collate_empty()
        if tuple(upcoming[0]) not in self.ready:
            wanted = [tuple(indices) for indices in upcoming if indices]
            rows = iter(self.rows.__getitems__(list(chain.from_iterable(wanted))))
            batches = self.collate_many([list(islice(rows, len(indices))) for indices in wanted])
            self.ready = dict(zip(wanted, batches, strict=True))
        return self.ready.pop(tuple(upcoming[0]))
