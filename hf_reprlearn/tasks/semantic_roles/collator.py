"""Cutting propositions and documents into examples that fit a model, and batching those."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.text.windows import cut_windows
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.texts import words_batch

Row = Mapping[str, Any]


def encode_words(tokenizer: WordTokenizer, texts: Sequence[Sequence[str]]) -> tuple[dict[str, Tensor], Tensor]:
    """Return a batch of lists of words, and the mask of each word's first token."""
    batch = words_batch(tokenizer, texts)
    if (starts := word_starts(batch["word_ids"])).sum() != sum(map(len, texts)):
        raise UserError(f"A sentence is longer than the window of {tokenizer.model_max_length} tokens. Split it.")
    return batch, starts


def sentence_pieces(row: Row, sizes: Sequence[int], capacity: int) -> Iterator[dict[str, Any]]:
    """Cut a sentence into pieces that fit a window. A predicate keeps the roles in its own piece."""
    for start, end, _, _ in cut_windows(sizes, capacity):
        own = [number for number, at in enumerate(row.get("predicates", ())) if start <= at < end]
        piece = {"tokens": row["tokens"][start:end], "length": min(sum(sizes[start:end]), capacity), "start": start}
        piece |= {"predicates": [row["predicates"][number] - start for number in own]}
        yield piece | ({"roles": [row["roles"][number][start:end] for number in own]} if "roles" in row else {})


class RolesCollator:
    """Encodes rows of `tokens`, `predicates` and `roles`. `Trainer` needs `remove_unused_columns=False` for it.

    A tag that is not among the `labels` counts as unknown.
    """

    def __init__(self, tokenizer: WordTokenizer, labels: Sequence[str]) -> None:
        self.tokenizer = tokenizer
        self.tag_ids = {label: index for index, label in enumerate(labels)}

    def __call__(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        batch, starts = encode_words(self.tokenizer, [row["tokens"] for row in rows])
        labels = np.full((*starts.shape, 1 + max(len(row["predicates"]) for row in rows)), IGNORE_INDEX)
        for table, is_start, row in zip(labels, starts.numpy(), rows, strict=True):
            table[is_start, 0] = np.isin(np.arange(len(row["tokens"])), row["predicates"])
            for column, (_, tags) in enumerate(sorted(zip(row["predicates"], row["roles"], strict=True)), 1):
                table[is_start, column] = [self.tag_ids.get(tag, UNKNOWN_INDEX) for tag in tags]
        return batch | {"labels": torch.from_numpy(labels)}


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
    """Encodes rows of `sentences` and `clusters` as one row for each segment of each document.

    `Trainer` needs `remove_unused_columns=False` for it. `max_span_width` is `model.settings.max_span_width`.
    """

    def __init__(self, tokenizer: WordTokenizer, max_span_width: int) -> None:
        self.tokenizer = tokenizer
        self.max_span_width = max_span_width

    def __call__(self, rows: Sequence[Row]) -> dict[str, Tensor]:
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
        """Return `(words, widths)`. A mention that is too wide, or crosses the end of a sentence, has no place."""
        room = np.concatenate([np.arange(len(words), 0, -1) for segment in segments for words in segment])
        labels = np.where(np.arange(self.max_span_width) < room[:, None], 0, IGNORE_INDEX)
        for number, cluster in enumerate(row["clusters"], 1):
            for first, last in cluster:
                if last - first < min(room[first], self.max_span_width):
                    labels[first, last - first] = number
        return labels
