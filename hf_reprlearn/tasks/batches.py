"""Encoding texts and building the tensors of a batch, for any task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.texts import words_batch


def padded(rows: Sequence[Sequence[int]], value: int) -> Tensor:
    """Pad rows on the right. NumPy does this several times faster than a tokenizer's `pad`."""
    batch = np.full((len(rows), max(map(len, rows))), value, dtype=np.int64)
    for target, row in zip(batch, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(batch)


def source_inputs(rows: Sequence[Sequence[int]], pad_id: int) -> dict[str, Tensor]:
    """Return the `input_ids` and `attention_mask` of rows of token ids."""
    return {"input_ids": padded(rows, pad_id), "attention_mask": padded([[1] * len(row) for row in rows], 0)}


def encode_words(tokenizer: WordTokenizer, texts: Sequence[Sequence[str]]) -> tuple[dict[str, Tensor], Tensor]:
    """Encode sentences that are already split into words as one padded batch.

    Args:
        tokenizer: The model's tokenizer.
        texts: A list of words for each sentence.

    Returns:
        The model's keyword arguments, and a `(batch, length)` mask that is true on each word's first token.

    Raises:
        UserError: If a sentence is longer than the tokenizer's `model_max_length`.
    """
    batch = words_batch(tokenizer, texts)
    if (starts := word_starts(batch["word_ids"])).sum() != sum(map(len, texts)):
        raise UserError(f"A sentence is longer than the window of {tokenizer.model_max_length} tokens. Split it.")
    return batch, starts


def joined_targets(rows: Sequence[Mapping[str, Any]]) -> Tensor:
    """Concatenate the rows' `targets`, a teacher's predictions as the bytes of float32 numbers."""
    return torch.frombuffer(bytearray().join(row["targets"] for row in rows), dtype=torch.float32)


def encoded_rows(
    rows: Iterable[Mapping[str, Any]], tokenizer: PreTrainedTokenizerBase
) -> Iterator[tuple[Mapping[str, Any], list[int], Encoding | None]]:
    """Stream each row with the ids of its `text`, and their encoding. Text that spells a special token stays text."""
    options = {"add_special_tokens": False, "split_special_tokens": True, "return_attention_mask": False}
    for group in in_buffers(rows, lambda row: len(row["text"])):
        encoded = tokenizer([row["text"] for row in group], verbose=False, **options)
        yield from zip(group, encoded["input_ids"], encoded.encodings or [None] * len(group), strict=True)
