"""What every pipeline asks of a text, and holding enough texts to batch them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE
from hf_reprlearn.text.words import Words

Item = TypeVar("Item")

BATCH_TOKENS = 4096

_CHARACTERS_AT_ONCE = 200_000


def is_words(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(word, str) for word in given)


def join_words(words: Sequence[str]) -> tuple[str, Words]:
    """Return the text that has a space between these words, and their places in it."""
    ends = accumulate(len(word) + 1 for word in words)
    offsets = [(end - len(word) - 1, end - 1) for word, end in zip(words, ends, strict=True)]
    return check_text(" ".join(words)), Words(list(words), offsets)


def check_text(text: object) -> str:
    if not isinstance(text, str):
        raise UserError(f"The pipeline got {text!r:.60}. Give it text.")
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise UserError(f"A text is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split it.")
    if SURROGATE.search(text):
        raise UserError(f"The text {text!r:.60} is not valid Unicode. Check the encoding that it was read with.")
    return text


def check_names(parameters: Mapping[str, Any], known: Sequence[str], pipeline: str = "The pipeline") -> None:
    if unknown := parameters.keys() - known:
        name = min(unknown)
        raise UserError(f"{pipeline} takes {', '.join(known)}, but no {name!r}.{suggestion(name, known)}")


def in_buffers(items: Iterable[Item], characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Hold enough items to batch them by length, and no more."""
    held, size = [], 0
    for item in items:
        held.append(item)
        if (size := size + characters(item) + 10) >= _CHARACTERS_AT_ONCE:  # so that empty texts count too
            yield held
            held, size = [], 0
    if held:
        yield held
