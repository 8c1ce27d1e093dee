"""Cutting long text into windows that fit a model, and grouping short texts into batches."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple


class Window(NamedTuple):
    """The model reads items `start:end`, and its answers are kept for `keep_start:keep_end`."""

    start: int
    end: int
    keep_start: int
    keep_end: int


def cut_windows(sizes: Sequence[int], capacity: int, margin: int = 0) -> list[Window]:
    """Cover items (words, or sentences) of these sizes with windows, so that each item is kept exactly once.

    A window's sizes add up to at most `capacity`, unless it holds a single larger item. Up to `margin` at each inner
    edge is context only.
    """
    if sizes and sum(sizes) <= capacity:
        return [Window(0, len(sizes), 0, len(sizes))]
    before = [0, *accumulate(sizes)]  # before[i] is the size of the items before item i
    windows = []
    keep_start = 0
    while keep_start < len(sizes):
        earliest = max(before[keep_start] - margin, before[keep_start + 1] - capacity)
        start = bisect_left(before, earliest, hi=keep_start)
        end = max(bisect_right(before, before[start] + capacity) - 1, keep_start + 1)
        keep_end = end
        if end < len(sizes):
            keep_end = max(bisect_right(before, before[end] - margin, hi=end + 1) - 1, keep_start + 1)
        windows.append(Window(start, end, keep_start, keep_end))
        keep_start = keep_end
    return windows


def batches_by_length(lengths: Sequence[int], max_slots: int) -> Iterator[list[int]]:
    """Group the indices of non-empty sequences, longest first, into padded batches of at most `max_slots` positions.

    A batch also ends where its rows would be over a quarter padding, unless it is too small to be worth ending.
    """
    batch: list[int] = []
    width = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if lengths[index] == 0:
            break
        slots = width * (len(batch) + 1)
        if batch and (slots > max_slots or (4 * lengths[index] < 3 * width and 8 * slots > max_slots)):
            yield batch
            batch = []
        if not batch:
            width = lengths[index]
        batch.append(index)
    if batch:
        yield batch
