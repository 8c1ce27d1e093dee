"""Checking an input text, and collecting enough inputs to batch them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE
from hf_reprlearn.text.words import Words

Item = TypeVar("Item")

BATCH_TOKENS = 4096

_CHARACTERS_AT_ONCE = 200_000


def is_words(given: Any) -> bool:
    """Whether this is a list or a tuple of strings."""
    return isinstance(given, list | tuple) and all(isinstance(word, str) for word in given)


def join_words(words: Sequence[str]) -> tuple[str, Words]:
    """Join words with spaces. Return the text, and the words with their offsets in it."""
    ends = accumulate(len(word) + 1 for word in words)
    offsets = [(end - len(word) - 1, end - 1) for word, end in zip(words, ends, strict=True)]
    return check_text(" ".join(words)), Words(list(words), offsets)


def check_text(text: object) -> str:
    """Return the text, or refuse what is not a string, is too long, or is not valid Unicode."""
    if not isinstance(text, str):
        raise UserError(f"The pipeline got {text!r:.60}. Give it text.")
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise UserError(f"A text is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split it.")
    if not text.isascii() and SURROGATE.search(text):
        raise UserError(f"The text {text!r:.60} is not valid Unicode. Check the encoding that it was read with.")
    return text


def rows_of(items: Any) -> Iterable[Any]:
    """Return a table's rows as dictionaries, an Arrow array's values, and any other iterable as it is."""
    if hasattr(items, "to_pylist"):
        return items.to_pylist()
    return items.to_dict("records") if hasattr(items, "columns") else items


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, or one of pandas' missing values."""
    is_nan = isinstance(value, Real) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def has_missing(item: Any) -> bool:
    """Whether a part of an input is missing, such as one text of a pair or one number of a vector."""
    parts = list(item.values()) if isinstance(item, Mapping) else item.tolist() if hasattr(item, "tolist") else item
    return isinstance(parts, list | tuple) and any(map(is_missing, parts))


def place_in(items: Any, position: int) -> str:
    """Name an input by its position, and by its label if pandas' index has another."""
    label = items.index.tolist()[position] if hasattr(items, "iloc") else position
    return f"The input at position {position}" + ("" if repr(label) == str(position) else f" (index {label!r})")


def each_input(items: Any) -> Iterator[Any]:
    """Yield the inputs of any iterable, with NumPy's strings and arrays of them as Python's. Refuse a missing one."""
    for position, item in enumerate(rows_of(items)):
        if type(item) is str:  # the usual input, which needs none of the slower checks
            yield item
            continue
        if is_missing(item):
            place = place_in(items, position)
            raise UserError(f"{place} is missing: the model got {item}. Give it text or numbers, or drop that input.")
        yield item.tolist() if isinstance(item, np.ndarray | np.str_) and item.dtype.kind in "UO" else item


def in_groups(items: Any, size: int = 1000) -> Iterator[list[Any]]:
    """Divide items into lists, lazily, for example to make batches.

    Args:
        items: Any iterable. A data frame gives its rows.
        size: The length of each list. The last may be shorter.

    Returns:
        An iterator of the lists.
    """
    waiting = iter(rows_of(items))
    return iter(lambda: list(islice(waiting, size)), [])


def in_buffers(items: Iterable[Item], characters: Callable[[Any], int] = len) -> Iterator[list[Item]]:
    """Yield lists of about 200,000 characters: enough to sort into batches of similar length, in bounded memory."""
    held, size = [], 0
    for item in items:
        held.append(item)
        if (size := size + characters(item) + 10) >= _CHARACTERS_AT_ONCE:  # so that empty texts count too
            yield held
            held, size = [], 0
    if held:
        yield held
