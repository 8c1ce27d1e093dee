"""Turning examples into padded batches."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.texts import encode_texts, words_batch


def _joined_targets(rows: Sequence[Mapping[str, Any]]) -> Tensor:
    return torch.frombuffer(bytearray().join(row["targets"] for row in rows), dtype=torch.float32)


class TaggingCollator:
    """Encodes rows of `tokens` and `tags` as they are batched. `Trainer` needs `remove_unused_columns=False` for it.

    A word's first token gets its tag's index in `labels`, or -1 for the unknown tag "?". Every other token gets -100.
    Padding is on the right. Rows that have `targets`, the bytes of float32 `(words, labels)`, get those probabilities
    as their labels, `(batch, length, labels)`.
    """

    def __init__(self, tokenizer: WordTokenizer, labels: Sequence[str]) -> None:
        self.tokenizer = tokenizer
        self.tag_ids = {UNKNOWN_TAG: UNKNOWN_INDEX} | {label: index for index, label in enumerate(labels)}

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        batch = words_batch(self.tokenizer, [row["tokens"] for row in rows])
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
            targets = _joined_targets(rows).view(len(tags), -1)
            batch["labels"] = targets.new_full((*starts.shape, targets.size(1)), IGNORE_INDEX)
            batch["labels"][starts] = targets
            return batch
        batch["labels"] = torch.full_like(batch["input_ids"], IGNORE_INDEX)
        batch["labels"][starts] = batch["labels"].new_tensor(tags)
        return batch


class ClassificationCollator:
    """Encodes rows of `text`, perhaps `text_pair` or `choices`, and `label`, as they are batched.

    A label is a class's name, a list of names, a number, or the index of a choice, as `problem_type` says. `Trainer`
    needs `remove_unused_columns=False` for this collator. Rows that have `targets`, the bytes of a float32 number for
    each label, get those instead.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str],
        problem_type: str = "single_label_classification",
    ) -> None:
        self.tokenizer = tokenizer
        self.label_ids = {label: index for index, label in enumerate(labels)}
        self.problem_type = problem_type

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        if "targets" in rows[0]:
            labels = _joined_targets(rows).view(len(rows), -1)
        else:
            labels = self.targets([row.get("label") for row in rows])
        return encode_texts(self.tokenizer, rows) | {"labels": labels}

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

    def __init__(self, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], positive_label: str) -> None:
        super().__init__(tokenizer, labels)
        self.positive_label = positive_label

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        together = [row.get("label") in (None, self.positive_label) for row in rows]
        return super().__call__(rows) | {"together": torch.tensor(together)}
