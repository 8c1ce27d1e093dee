"""Choosing spans greedily, from the best on (Lee et al. 2017, section 5; Yu et al. 2020, section 3).

A span is (first word, last word), and `words` is their number. Each function yields the ranks of the spans it keeps.
"""

from collections.abc import Iterable, Iterator


def uncrossed(spans: Iterable[tuple[int, int]], words: int) -> Iterator[int]:
    """Keep each span that crosses no better one. Nested spans, and equal ones, do not cross."""
    latest_end, earliest_start = [-1] * words, [words] * words  # of the kept spans that start, or end, at a word
    for rank, (first, last) in enumerate(spans):
        if first == last or (
            max(latest_end[first + 1 : last + 1]) <= last and min(earliest_start[first:last]) >= first
        ):
            latest_end[first], earliest_start[last] = max(latest_end[first], last), min(earliest_start[last], first)
            yield rank


def disjoint(spans: Iterable[tuple[int, int]], words: int) -> Iterator[int]:
    """Keep each span that shares no word with a better one."""
    is_taken = bytearray(words)
    for rank, (first, last) in enumerate(spans):
        if is_taken.find(1, first, last + 1) < 0:
            is_taken[first : last + 1] = b"\1" * (last + 1 - first)
            yield rank
