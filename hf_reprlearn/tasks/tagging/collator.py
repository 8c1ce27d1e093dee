"""Batches of tagged sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.tasks.batches import joined_targets
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.texts import words_batches


class TaggingCollator:
    """Tokenizes and batches tagged sentences.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
        labels: The model's tags, in the order of their ids.
    """

    def __init__(self, tokenizer: WordTokenizer, labels: Sequence[str]) -> None:
        self.tokenizer = tokenizer
        self.tag_ids = {UNKNOWN_TAG: UNKNOWN_INDEX} | {label: index for index, label in enumerate(labels)}

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch, padded on the right.

        Args:
            rows: Each has `tokens` and `tags`, and must fit the tokenizer's window, as the rows of `window_corpus` do.
                In distillation it also has `targets`, the bytes of float32 probabilities, `(words, labels)`.

        Returns:
            The tokenizer's outputs and `labels`, `(batch, length)`. A word's first token has its tag's id, or -1 for
                the unknown tag "?", and every other token has -100. With `targets`, the labels are those probabilities,
                `(batch, length, labels)`.
        """
        return self.collate_many([rows])[0]

    def collate_many(self, batches: Sequence[Sequence[Mapping[str, Any]]]) -> list[dict[str, Tensor]]:
        """Return the batch of each list of rows, in less time than a call for each would take."""
        encoded = words_batches(self.tokenizer, [[row["tokens"] for row in rows] for rows in batches])
        return list(map(self._with_labels, encoded, batches))

    def _with_labels(self, batch: dict[str, Tensor], rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        starts = word_starts(batch["word_ids"])
        try:
            tags = [self.tag_ids[tag] for row in rows for tag in row["tags"]]
        except KeyError as error:
            raise UserError(f"The tag {error} is not among the collator's labels: {list(self.tag_ids)}.") from None
        if starts.sum(1).tolist() != [len(row["tags"]) for row in rows]:
            raise UserError(
                f"A row has more or fewer tags than words, or is longer than {self.tokenizer.model_max_length} tokens. "
                "`hf_reprlearn.window_corpus` cuts long rows without losing a word."
            )
        if "targets" in rows[0]:
            targets = joined_targets(rows).view(len(tags), -1)
            batch["labels"] = targets.new_full((*starts.shape, targets.size(1)), IGNORE_INDEX)
            batch["labels"][starts] = targets
            return batch
        batch["labels"] = torch.full_like(batch["input_ids"], IGNORE_INDEX)
        batch["labels"][starts] = batch["labels"].new_tensor(tags)
        return batch
