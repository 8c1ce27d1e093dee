"""Encoding whole texts, pairs and multiple choices with any tokenizer."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.text.split_texts import words_of_texts
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts, Example, sides_of, within_reach
from hf_reprlearn.tokenization.encoded_words import EncodedWords
from hf_reprlearn.tokenization.word_ids import reads_whole_words, whole_word_ids
from hf_reprlearn.tokenization.word_tokenizer import WordTokenizer


def as_tensors(arrays: Mapping[str, NDArray[np.int64]]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


def words_batch(tokenizer: WordTokenizer, texts: Sequence[Sequence[str]]) -> dict[str, Tensor]:
    """Return what the tokenizer would for texts that are split into words, truncated and padded on the right."""
    return words_batches(tokenizer, [texts])[0]


def words_batches(tokenizer: WordTokenizer, batches: Sequence[Sequence[Sequence[str]]]) -> list[dict[str, Tensor]]:
    """Return the `words_batch` of each list of texts. A word that they share is encoded once."""
    texts = list(chain.from_iterable(batches))
    edges = np.cumsum([0, *map(len, texts)])
    encode = _whole_words if reads_whole_words(tokenizer) else None
    words = EncodedWords(tokenizer, list(chain.from_iterable(texts)), encode)
    bounds = pairwise(np.cumsum([0, *map(len, batches)]))
    encoded = [words.batch(edges[first:end], edges[first + 1 : end + 1]) for first, end in bounds]
    for batch in encoded:
        if (ngrams := batch.get("ngram_ids")) is not None:  # as wide as the longest word of any batch
            batch["ngram_ids"] = ngrams[..., : np.count_nonzero(ngrams, axis=-1).max(initial=1)].copy()
    return list(map(as_tensors, encoded))


def _whole_words(tokenizer: WordTokenizer, words: list[str], _: object) -> tuple[object, ...]:
    """Do the work of `tokens_of_words` by looking words up. An export cannot: tokenizers 1 has no `model`."""
    return whole_word_ids(tokenizer, words), [0] * len(words), np.arange(len(words), dtype=np.int64)


def count_tokens(tokenizer: PreTrainedTokenizerBase, examples: Sequence[Example]) -> list[int]:
    """Count each example's tokens before any cut. Of its choices, the longest counts."""
    sides = sides_of(examples)
    if isinstance(tokenizer, WordTokenizer) and tokenizer.is_word_level:
        counts = np.sum([words_of_texts(side, tokenizer.splitting).lengths for side in sides], axis=0) + len(sides) - 1
    else:
        counts = np.array([len(ids) for ids in tokenizer(*sides, verbose=False)["input_ids"]])
    return counts.reshape(len(examples), -1).max(1).tolist()


def encode_texts(
    tokenizer: PreTrainedTokenizerBase, examples: Sequence[Example], truncate: bool = True
) -> dict[str, Tensor]:
    """Return padded inputs, `(batch, length)` or `(batch, choices, length)`. `truncate` cuts them to the window."""
    if isinstance(tokenizer, WordTokenizer):
        texts = EncodedTexts(tokenizer, examples, truncate)
        encoded = as_tensors(texts.batch(range(len(texts.lengths))))
    else:  # through NumPy, which is several times faster than the stock conversion
        sides = sides_of(examples)
        if truncate:
            sides = within_reach(sides, tokenizer, lambda text: len(tokenizer(text, verbose=False)["input_ids"]))
        lists = tokenizer(*sides, padding=True, truncation=truncate, verbose=False).data
        encoded = {name: torch.from_numpy(np.array(rows, dtype=np.int64)) for name, rows in lists.items()}
    if "choices" in examples[0]:
        return {name: values.unflatten(0, (len(examples), -1)) for name, values in encoded.items()}
    return encoded
