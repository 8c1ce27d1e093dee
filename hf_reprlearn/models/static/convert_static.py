"""From the tables of a word2vec, GloVe or fastText file to a model and its tokenizer."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from hf_reprlearn.models.static.modeling_static import StaticVectorsModel
from hf_reprlearn.text.ngrams import NgramRule
from hf_reprlearn.tokenization import WordTokenizer

_WORDS_AT_ONCE = 20_000


def convert_tables(
    words: Sequence[str],
    vectors: NDArray[np.float32],
    rule: NgramRule | None = None,
    ngrams: NDArray[np.float32] | None = None,
) -> tuple[StaticVectorsModel, WordTokenizer]:
    """With fastText's `rule` and `ngrams`, each word's vector becomes the mean of its own row and its n-grams'.

    Without them, a word that the file lacks is tried in another case.
    """
    tokenizer = WordTokenizer.from_words(words, case_fallback=rule is None, ngrams=rule)
    table = torch.zeros(len(tokenizer), vectors.shape[1])
    rows = table[len(tokenizer) - len(words) :]
    rows.numpy()[:] = vectors
    ngram_table = None if ngrams is None else torch.from_numpy(ngrams)
    if rule is not None and ngram_table is not None:
        for start in range(0, len(words), _WORDS_AT_ONCE):
            block = slice(start, start + _WORDS_AT_ONCE)
            offsets, buckets = map(torch.from_numpy, rule.buckets(words[block]))
            sums = torch.nn.functional.embedding_bag(buckets, ngram_table, offsets[:-1], mode="sum")
            rows[block] = (rows[block] + sums) / (offsets.diff()[:, None] + 1)
    return StaticVectorsModel.from_tables(tokenizer, table, ngram_table), tokenizer
