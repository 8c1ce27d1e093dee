"""What every pipeline asks of a text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from torch.utils.data import Dataset

from hf_reprlearn.data.files import MAX_EXAMPLE_CHARACTERS
from hf_reprlearn.errors import UserError
from hf_reprlearn.text.words import Words

_SURROGATE = re.compile("[\ud800-\udfff]")


def is_many(given: Any) -> bool:
    """Whether this is a collection of inputs. A torch `Dataset`, such as a `KeyDataset`, can only be indexed."""
    return isinstance(given, Iterable | Dataset) and not isinstance(given, str | bytes | Mapping)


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
    if _SURROGATE.search(text):
        raise UserError(f"The text {text!r:.60} is not valid Unicode. Check the encoding that it was read with.")
    return text
