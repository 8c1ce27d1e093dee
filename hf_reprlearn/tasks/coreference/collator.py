"""Cutting documents into examples that fit a model, and batching those."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.tasks.batches import encode_words
from hf_reprlearn.text.windows import cut_windows
from hf_reprlearn.tokenization import WordTokenizer

Row = Mapping[str, Any]


def segments_of(tokenizer: WordTokenizer, sentences: Sequence[Sequence[str]]) -> list[list[Sequence[str]]]:
    """Pack sentences into segments that fit the window. One that does not fit is cut into several."""
    capacity, pieces, sizes = tokenizer.word_capacity, [], []
    for words, own in zip(sentences, tokenizer.count_tokens(sentences), strict=True):
        for start, end, _, _ in cut_windows(own, capacity):
            pieces.append(words[start:end])
            sizes.append(sum(own[start:end]))
    return [pieces[start:end] for start, end, _, _ in cut_windows(sizes, capacity)]


def document_parts(tokenizer: WordTokenizer, row: Row, max_words: int) -> Iterator[dict[str, Any]]:
    """Cut a document, between segments, into parts of about equal size with at most so many words."""
    segments = segments_of(tokenizer, row["sentences"])
    sizes, first = [sum(map(len, segment)) for segment in segments], 0
    parts = cut_windows(sizes, max_words)
    even = cut_windows(sizes, min(sum(sizes) // len(parts) + max(sizes), max_words))
    mentions = sorted((*span, number) for number, cluster in enumerate(row["clusters"]) for span in cluster)[::-1]
    for start, end, _, _ in even:
        length, clusters = sum(sizes[start:end]), dict[int, list[list[int]]]()
        while mentions and mentions[-1][0] < first + length:
            opening, last, number = mentions.pop()
            if last < first + length:
                clusters.setdefault(number, []).append([opening - first, last - first])
        sentences = list(chain.from_iterable(segments[start:end]))
        yield {"sentences": sentences, "clusters": list(clusters.values()), "length": length}
        first += length


class CoreferenceCollator:
    """Batches documents for a coreference model, with one row for each segment that fits the tokenizer's window.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
        max_span_width: The most words in a mention: `model.settings.max_span_width`.
    """

    def __init__(self, tokenizer: WordTokenizer, max_span_width: int) -> None:
        self.tokenizer = tokenizer
        self.max_span_width = max_span_width

    def __call__(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each is a document with `sentences`, which are lists of words, and `clusters`, which are lists of
                `[first word, last word]` counted through the document.

        Returns:
            The tokenizer's outputs, `sentence_ids` and `spelling_ids`, `(segments, length)`, `continues`,
                `(segments,)`, and `labels`, `(segments, length, max_span_width)`.
        """
        documents = [segments_of(self.tokenizer, row["sentences"]) for row in rows]
        batch = self.encode(list(chain.from_iterable(documents)))
        batch["continues"] = torch.tensor([at > 0 for segments in documents for at in range(len(segments))])
        labels = np.concatenate([self._labels(*each) for each in zip(documents, rows, strict=True)])
        batch["labels"] = torch.full((*batch["input_ids"].shape, self.max_span_width), IGNORE_INDEX)
        batch["labels"][word_starts(batch["word_ids"])] = torch.from_numpy(labels)
        return batch

    def encode(self, segments: Sequence[Sequence[Sequence[str]]]) -> dict[str, Tensor]:
        """Return the inputs of some segments, each a list of sentences."""
        texts = [list(chain.from_iterable(segment)) for segment in segments]
        batch, starts = encode_words(self.tokenizer, texts)
        of_words = {
            "sentence_ids": [at for segment in segments for at, words in enumerate(segment) for _ in words],
            "spelling_ids": [zlib.crc32(word.casefold().encode()) for words in texts for word in words],
        }
        for name, values in of_words.items():
            batch[name] = torch.zeros_like(batch["input_ids"]).masked_scatter_(starts, torch.tensor(values))
        return batch

    def _labels(self, segments: list[list[Sequence[str]]], row: Row) -> Any:
        """Return `(words, widths)`. Mentions that are too wide, or cross the end of a sentence, are dropped."""
        room = np.concatenate([np.arange(len(words), 0, -1) for segment in segments for words in segment])
        labels = np.where(np.arange(self.max_span_width) < room[:, None], 0, IGNORE_INDEX)
        for number, cluster in enumerate(row["clusters"], 1):
            for first, last in cluster:
                if last - first < min(room[first], self.max_span_width):
                    labels[first, last - first] = number
        return labels
