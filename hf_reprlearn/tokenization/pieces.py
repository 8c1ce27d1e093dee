"""Each word's tokens in the vocabulary of another model, whose frozen features a model reads."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from hf_reprlearn.text.words import case_variants

PIECE_WIDTH = 12


@lru_cache(maxsize=4)
def _backend(saved: str) -> Tokenizer:
    backend = Tokenizer.from_str(saved)
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True  # a word that spells one stays a word
    return backend


def piece_ids(
    words: Sequence[str], tokenizer: str, unknown_id: int, case_fallback: bool, width: int
) -> NDArray[np.int64]:
    """Return `(words, width)`: each word's first ids plus one, and then zeros. `tokenizer` is a tokenizer.json."""
    backend, ids = _backend(tokenizer), np.zeros((len(words), width), np.int64)

    def encode(spellings: Sequence[str]) -> list[list[int]]:
        found = backend.encode_batch_fast(
            [[each] for each in spellings], is_pretokenized=True, add_special_tokens=False
        )
        return [each.ids[:width] or [unknown_id] for each in found]

    for row, word, pieces in zip(ids, words, encode(words), strict=True):
        if case_fallback and pieces == [unknown_id]:
            pieces = next((each for each in encode(case_variants(word)) if each != pieces), pieces)
        row[: len(pieces)] = np.add(pieces, 1)
    return ids
