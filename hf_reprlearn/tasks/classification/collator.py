"""Batches of labelled texts, pairs of texts and multiple-choice questions."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.tasks.batches import joined_targets
from hf_reprlearn.tokenization.texts import encode_texts


class ClassificationCollator:
    """Tokenizes and batches labelled texts, pairs of texts or multiple-choice questions.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
        labels: The classes, in the order of their ids.
        problem_type: What a row's `label` is: a class's name ("single_label_classification"), a list of names
            ("multi_label_classification"), a number ("regression"), or the index of a choice ("multiple_choice").
        truncation: Cut a row that is longer than the tokenizer's window. Pass False for a model that reads any length,
            such as a bag of words.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str],
        problem_type: str = "single_label_classification",
        truncation: bool = True,
    ) -> None:
        self.truncation = truncation
        self.tokenizer = tokenizer
        self.label_ids = {label: index for index, label in enumerate(labels)}
        self.problem_type = problem_type

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has a `text`, perhaps a `text_pair` or `choices`, and a `label`. In distillation, `targets`
                replace the label: the bytes of a float32 number for each class.

        Returns:
            The tokenizer's outputs, `(batch, length)` or with choices `(batch, choices, length)`, and `labels`,
                `(batch,)`, or `(batch, labels)` for several labels per text and for `targets`.
        """
        if "targets" in rows[0]:
            labels = joined_targets(rows).view(len(rows), -1)
        else:
            labels = self.targets([row.get("label") for row in rows])
        return encode_texts(self.tokenizer, rows, self.truncation) | {"labels": labels}

    def targets(self, labels: Sequence[Any]) -> Tensor:
        if self.problem_type == "regression":
            values = torch.tensor(labels, dtype=torch.float32)
            return values.masked_fill(values == IGNORE_INDEX, IGNORE_INDEX + 1e-5)  # or it would count as no label
        if self.problem_type == "multiple_choice":
            return torch.tensor(labels)
        if self.problem_type == "single_label_classification":
            return torch.tensor([UNKNOWN_INDEX if label is None else self._index(label) for label in labels])
        targets = torch.zeros(len(labels), len(self.label_ids))
        for row, names in enumerate(labels):
            targets[row, [self._index(name) for name in names]] = 1
        return targets

    def _index(self, label: str) -> int:
        if label not in self.label_ids:
            raise UserError(f"The label {label!r} is not among the collator's: {list(self.label_ids)}.")
        return self.label_ids[label]


class PairCollator(ClassificationCollator):
    """Also marks the pairs that belong `together`: those of the positive class, and those without a label."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], positive_label: str, truncation: bool = True
    ) -> None:
        super().__init__(tokenizer, labels, truncation=truncation)
        self.positive_label = positive_label

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        together = [row.get("label") in (None, self.positive_label) for row in rows]
        return super().__call__(rows) | {"together": torch.tensor(together)}
