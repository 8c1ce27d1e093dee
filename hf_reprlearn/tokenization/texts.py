"""Encoding whole texts, pairs and multiple choices with any tokenizer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.tokenization.word_tokenizer import WordTokenizer

Example = Mapping[str, Any]
"""It has `text`, and perhaps `text_pair` or a list of `choices`."""


def _sides(examples: Sequence[Example]) -> list[list[str]]:
    if "choices" in examples[0]:
        return [
            [row["text"] for row in examples for _ in row["choices"]],
            [c for row in examples for c in row["choices"]],
        ]
    return [[row[name] for row in examples] for name in ("text", "text_pair") if name in examples[0]]


def count_tokens(tokenizer: PreTrainedTokenizerBase, examples: Sequence[Example]) -> list[int]:
    """Count each example's tokens before any cut. Of its choices, the longest counts."""
    sides = _sides(examples)
    if isinstance(tokenizer, WordTokenizer) and tokenizer.is_word_level:
        counts = (
            np.sum([[len(tokenizer.split(text).words) for text in side] for side in sides], axis=0) + len(sides) - 1
        )
    else:
        counts = np.array([len(ids) for ids in tokenizer(*sides, verbose=False)["input_ids"]])
    return counts.reshape(len(examples), -1).max(1).tolist()


def encode_texts(tokenizer: PreTrainedTokenizerBase, examples: Sequence[Example]) -> dict[str, Tensor]:
    """Return padded inputs, cut to the tokenizer's window: `(batch, length)`, or `(batch, choices, length)`."""
    if isinstance(tokenizer, WordTokenizer):
        encoded = tokenizer(*_sides(examples), padding=True, truncation=True, return_tensors="pt").data
        del encoded["word_ids"]
    else:  # through NumPy, which is several times faster than the stock conversion
        lists = tokenizer(*_sides(examples), padding=True, truncation=True).data
        encoded = {name: torch.from_numpy(np.array(rows, dtype=np.int64)) for name, rows in lists.items()}
    if "choices" in examples[0]:
        return {name: values.unflatten(0, (len(examples), -1)) for name, values in encoded.items()}
    return encoded
