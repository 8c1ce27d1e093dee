"""The regular expressions of a name list, which may have come with a downloaded model.

So they run in the package `regex`, which unlike `re` can be stopped. One that would take long to compile is refused.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.name_index import SINGLE_CHARACTERS

MOST_PATTERNS = 1000

LETTER = rf"[^\W_{SINGLE_CHARACTERS}]"
EDGE = rf"(?:(?<!{LETTER})|(?!{LETTER}))"
"""Matches anywhere but between two letters or digits."""

_LARGEST_PATTERN, _LARGEST_TOTAL = 50_000, 1_000_000
_SECONDS, _SECONDS_A_CHARACTER = 2.0, 5e-5
_UNSUPPORTED = re.compile(r"\(\?(?:[\w-]{0,20}x|R|[+-]?\d|&|P[>&])")  # verbose mode, and recursion
_REPEAT = re.compile(r"([)}]?)(?:\{0*(\d+)|\+)")


def written_out_size(pattern: str) -> int:
    """Return a bound on the length that a pattern has once its repeats are written out, as the engine does."""
    found = _REPEAT.findall(re.sub(r"\\[pP]\{\w+\}", ".", pattern[:_LARGEST_PATTERN]))
    repeats = [(of_group, int(count[:9] or 1) + 1) for of_group, count in found]
    of_characters = max((count for of_group, count in repeats if not of_group), default=1)
    return len(pattern) * of_characters * math.prod(count for of_group, count in repeats if of_group)


def compile_pattern(pattern: str, ignore_case: bool) -> Any:
    """Compile a pattern so that it neither begins nor ends between two letters or digits, or raise a `UserError`."""
    try:
        import regex
    except ImportError as error:
        raise UserError("The name list has regular expressions, which need: pip install regex") from error
    if _UNSUPPORTED.search(pattern):
        raise UserError(f"The regular expression {pattern!r:.80} is verbose or recursive. Write it out plainly.")
    if written_out_size(pattern) > _LARGEST_PATTERN:
        raise UserError(f"The regular expression {pattern!r:.80} is too large. Split it, or lower its counts.")
    try:
        regex.compile(pattern)
        return regex.compile(f"{EDGE}(?:{pattern}){EDGE}", regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise UserError(f"{pattern!r:.80} is not a regular expression ({error}). Correct it.") from error


class Patterns:
    """Regular expressions, each given with its type and whether it ignores letter case."""

    def __init__(self, patterns: Sequence[tuple[str, str, bool]]) -> None:
        if len(patterns) > MOST_PATTERNS or sum(written_out_size(each[0]) for each in patterns) > _LARGEST_TOTAL:
            raise UserError(
                f"The name list has more than {MOST_PATTERNS:,} patterns, or too large ones. Write plain names where "
                "you can."
            )
        self.compiled = [(text, compile_pattern(text, folds), frozenset([kind])) for text, kind, folds in patterns]

    def find(self, texts: Sequence[str], edges: Sequence[int]) -> Iterator[tuple[int, int, frozenset[str]]]:
        """Yield the start, the end and the type of each match. Offsets count from each text's own of the `edges`."""
        deadline = time.thread_time() + _SECONDS + _SECONDS_A_CHARACTER * edges[-1]
        for written, pattern, types in self.compiled:
            try:
                for text, edge in zip(texts, edges, strict=False):
                    if (left := deadline - time.thread_time()) <= 0:
                        raise TimeoutError
                    for match in pattern.finditer(text, timeout=left):
                        if size := len(match[0].strip()):
                            end = edge + match.start() + len(match[0].rstrip())
                            yield end - size, end, types
            except (TimeoutError, MemoryError) as error:
                raise UserError(
                    f"The patterns of the name list take too long, and were stopped at {written!r:.80}. Simplify "
                    "them, or pass --names_file none to predict without the list."
                ) from error
