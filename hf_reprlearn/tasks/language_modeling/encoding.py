"""Tokenising a stream of lines, many at a time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tokenizers import Encoding
from transformers import PreTrainedTokenizerBase

_CHARACTERS_AT_ONCE = 500_000


def encoded_rows(
    rows: Iterable[Mapping[str, Any]], tokenizer: PreTrainedTokenizerBase
) -> Iterator[tuple[Mapping[str, Any], list[int], Encoding | None]]:
    """Stream each row with the ids of its `text`, and their encoding. Text that spells a special token stays text."""
    options = {"add_special_tokens": False, "split_special_tokens": True, "return_attention_mask": False}
    for group in _groups(rows):
        encoded = tokenizer([row["text"] for row in group], verbose=False, **options)
        yield from zip(group, encoded["input_ids"], encoded.encodings or [None] * len(group), strict=True)


def _groups(rows: Iterable[Mapping[str, Any]]) -> Iterator[list[Mapping[str, Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        if (size := size + 100 + len(row["text"])) >= _CHARACTERS_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group
