"""Cutting sentences of any length into windows for a tagger, and batching them for its encoder and its decoder."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.runtime.entities import Tagged
from hf_reprlearn.text.windows import batches_by_length, cut_windows
from hf_reprlearn.tokenization.encoded_words import EncodedWords
from hf_reprlearn.tokenization.word_rules import WordRules

Sentences = Sequence[Sequence[str]]

CONTEXT_SHARE = 8  # an eighth of a window, at each inner edge, is context only


class WindowBatch(NamedTuple):
    """A batch of windows. `kept` marks the `(batch, length)` tokens that score their word, indexed by `places`."""

    inputs: dict[str, NDArray[np.int64]]
    kept: NDArray[np.bool_]
    places: NDArray[np.int64]


def passages_of(sentences: Sentences, document_ids: Sequence[Hashable] | None) -> Sentences:
    """Join consecutive sentences that have equal `document_ids` into one list of words."""
    if document_ids is None:
        return sentences
    documents = groupby(zip(document_ids, sentences, strict=True), key=lambda pair: pair[0])
    return [[word for _, words in document for word in words] for _, document in documents]


class Windows:
    """Overlapping windows, of which each word is kept in the one where it has context on both sides.

    Words are numbered through all the passages. `is_cut` says which passages have more than one window.
    """

    def __init__(self, tokenizer: WordRules, passages: Sentences) -> None:
        self.encoded = EncodedWords(tokenizer, list(chain.from_iterable(passages)))
        sizes, capacity = self.encoded.sizes.tolist(), self.encoded.capacity
        edges = [0, *accumulate(map(len, passages))]
        cuts = [cut_windows(sizes[start:end], capacity, capacity // CONTEXT_SHARE) for start, end in pairwise(edges)]
        self.is_cut = [len(cut) > 1 for cut in cuts]
        self.windows = np.array(list(chain.from_iterable(cuts)), dtype=np.int64).reshape(-1, 4)
        self.windows += np.repeat(np.array(edges[:-1], np.int64), [len(cut) for cut in cuts])[:, None]

    def batches(self, batch_tokens: int) -> Iterator[WindowBatch]:
        """Yield the windows in batches of similar length."""
        before, windows = self.encoded.before, self.windows
        lengths = np.minimum(before[windows[:, 1]] - before[windows[:, 0]], self.encoded.capacity)
        for batch in batches_by_length(lengths.tolist(), batch_tokens):
            start, end, keep_start, keep_end = windows[batch].T[..., None]  # each (batch, 1)
            inputs = self.encoded.batch(start[:, 0], end[:, 0])
            places = start + inputs["word_ids"]  # (batch, length)
            is_first = np.diff(inputs["word_ids"], prepend=-1) > 0
            kept = is_first & (keep_start <= places) & (places < keep_end)
            yield WindowBatch(inputs, kept, places[kept])


def sentence_batches(
    lengths: Sequence[int], batch_words: int, wanted: Sequence[bool] | None = None
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.bool_]]]:
    """Yield batches of all or the `wanted` sentences: `(batch, length)` word indices, and the mask of real words."""
    edges = np.cumsum([0, *lengths])
    for batch in batches_by_length(lengths if wanted is None else np.multiply(lengths, wanted).tolist(), batch_words):
        places = edges[:-1][batch, None] + np.arange(lengths[batch[0]])
        mask = places < edges[1:][batch, None]
        yield places * mask, mask


def by_sentence(
    lengths: Sequence[int], labels: Sequence[str], tags: list[int], probabilities: list[float] | None
) -> list[Tagged]:
    """Split the tag ids and probabilities of all the words into a `Tagged` for each sentence."""
    names = [labels[index] for index in tags]
    return [
        Tagged(names[start:end], None if probabilities is None else probabilities[start:end])
        for start, end in pairwise(accumulate(lengths, initial=0))
    ]
