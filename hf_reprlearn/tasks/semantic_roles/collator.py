"""Cutting sentences and their propositions into examples that fit a model, and batching those."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.tasks.batches import encode_words
from hf_reprlearn.text.windows import cut_windows
from hf_reprlearn.tokenization import WordTokenizer

Row = Mapping[str, Any]


def sentence_pieces(row: Row, sizes: Sequence[int], capacity: int) -> Iterator[dict[str, Any]]:
    """Cut a sentence into pieces that fit a window. A predicate keeps the roles in its own piece."""
    for start, end, _, _ in cut_windows(sizes, capacity):
        own = [number for number, at in enumerate(row.get("predicates", ())) if start <= at < end]
        piece = {"tokens": row["tokens"][start:end], "length": min(sum(sizes[start:end]), capacity), "start": start}
        piece |= {"predicates": [row["predicates"][number] - start for number in own]}
        yield piece | ({"roles": [row["roles"][number][start:end] for number in own]} if "roles" in row else {})


class RolesCollator:
    """Tokenizes and batches sentences with their predicates and semantic roles.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
        labels: The model's role tags, in the order of their ids. Any other tag counts as unknown.
    """

    def __init__(self, tokenizer: WordTokenizer, labels: Sequence[str]) -> None:
        self.tokenizer = tokenizer
        self.tag_ids = {label: index for index, label in enumerate(labels)}

    def __call__(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has `tokens`, the word indices of its `predicates`, and `roles`, a list of tags for each
                predicate.

        Returns:
            The tokenizer's outputs, `(batch, length)`, and `labels`, `(batch, length, 1 + most predicates)`.
        """
        batch, starts = encode_words(self.tokenizer, [row["tokens"] for row in rows])
        labels = np.full((*starts.shape, 1 + max(len(row["predicates"]) for row in rows)), IGNORE_INDEX)
        for table, is_start, row in zip(labels, starts.numpy(), rows, strict=True):
            table[is_start, 0] = np.isin(np.arange(len(row["tokens"])), row["predicates"])
            for column, (_, tags) in enumerate(sorted(zip(row["predicates"], row["roles"], strict=True)), 1):
                table[is_start, column] = [self.tag_ids.get(tag, UNKNOWN_INDEX) for tag in tags]
        return batch | {"labels": torch.from_numpy(labels)}
