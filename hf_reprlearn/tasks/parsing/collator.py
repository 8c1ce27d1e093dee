"""Cutting sentences into examples that fit a model, and batching those."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from datasets import Dataset, Features, Value
from numpy.typing import NDArray
from torch import Tensor

from hf_reprlearn.data.arrow import row_blocks, write_dataset
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.runtime.parsing.trees import MOST_WORDS
from hf_reprlearn.tasks.batches import encode_words, joined_targets
from hf_reprlearn.text.windows import cut_windows
from hf_reprlearn.tokenization import WordTokenizer

CHOICES = 4
"""A student's `targets` are `(words, 2, 3, CHOICES)`: the likeliest heads, relations and tags, then their weights."""

_COLUMNS = ("tokens", "heads", "relations", "tags", "targets")


def fitting_examples(sentences: Dataset, tokenizer: WordTokenizer) -> Dataset:
    """Cut each sentence that exceeds the window or `MOST_WORDS`. A part has the number of words `before` it."""
    features = {name: sentences.features[name] for name in _COLUMNS if name in sentences.features}

    def parts() -> Iterator[dict[str, Any]]:
        for rows in row_blocks(sentences.select_columns(list(features))):
            for row, sizes in zip(rows, tokenizer.count_tokens([row["tokens"] for row in rows]), strict=True):
                widths = {name: len(row[name]) // len(sizes) for name in features}
                for first, last, _, _ in cut_windows(sizes, tokenizer.word_capacity):
                    for start in range(first, last, MOST_WORDS):
                        end = min(start + MOST_WORDS, last)
                        part = {name: row[name][start * width : end * width] for name, width in widths.items()}
                        yield part | {"before": start, "length": sum(sizes[start:end])}

    return write_dataset(parts(), Features(features | dict.fromkeys(("before", "length"), Value("int64"))))


class ParsingCollator:
    """Tokenizes and batches dependency trees.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
        relations: The relations, which are the config's labels.
        tags: The parts of speech, which are the `tags` of the config's `parser_settings`.
    """

    def __init__(self, tokenizer: WordTokenizer, relations: Sequence[str], tags: Sequence[str] = ()) -> None:
        self.tokenizer = tokenizer
        self.ids = {"relations": _numbered(relations), "tags": _numbered(tags)}

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has `tokens`, `heads`, `relations` and `tags`. Heads count from 1, and 0 is the root. A negative
                head, one outside the row, and a name that the model lacks count as unknown.

        Returns:
            The tokenizer's outputs, `(batch, length)`, and `labels`, `(batch, length, 3)`.
        """
        batch, starts = encode_words(self.tokenizer, [row["tokens"] for row in rows])
        heads = _within(np.concatenate([row["heads"] for row in rows])[:, None], rows)[:, 0]
        named = ([ids.get(name, UNKNOWN_INDEX) for row in rows for name in row[key]] for key, ids in self.ids.items())
        labels = np.column_stack([heads, *named])  # (words, 3)
        labels[heads < 0, 1] = UNKNOWN_INDEX
        columns = {"labels": labels}
        if "targets" in rows[0]:
            ids, weights = joined_targets(rows).view(-1, 2, 3, CHOICES).numpy().swapaxes(0, 1)
            ids = ids.astype(np.int64)
            ids[:, 0], ids[heads < 0, 1] = _within(ids[:, 0], rows), UNKNOWN_INDEX
            columns |= {"teacher_choices": ids, "teacher_weights": weights}
        for name, values in columns.items():
            table = np.full((*starts.shape, *values.shape[1:]), IGNORE_INDEX, values.dtype)
            table[starts.numpy()] = values
            batch[name] = torch.from_numpy(table)
        return batch


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _within(heads: NDArray[np.int64], rows: Sequence[Mapping[str, Any]]) -> NDArray[np.int64]:
    """Count `(words, choices)` heads from the start of their row, which may be a part of a sentence."""
    sizes = np.array([len(row["tokens"]) for row in rows])
    moved = heads - np.repeat([row.get("before", 0) for row in rows], sizes)[:, None]
    return np.where((moved > 0) & (moved <= sizes.repeat(sizes)[:, None]), moved, np.where(heads, UNKNOWN_INDEX, 0))
