"""Batches of sentences with their entities and relations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.tasks.batches import encode_words
from hf_reprlearn.tokenization import WordTokenizer


class ExtractionCollator:
    """Tokenizes and batches sentences with their entities and relations.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
        types: The entity types, which are the config's labels.
        relations: The `relations` of the config's `extraction_settings`. Without any, those of the rows are not read.
    """

    def __init__(self, tokenizer: WordTokenizer, types: Sequence[str], relations: Sequence[str] = ()) -> None:
        self.tokenizer = tokenizer
        self.types, self.relations = ({name: at for at, name in enumerate(names)} for names in (types, relations))

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has `tokens` and `entities`, each `{"start", "end", "type"}` in words, where `end` is past the
                last word. It may have `relations`, each `{"head", "tail", "type"}` with indices of its entities, and
                `unknown`, the indices of words that may lie in further entities.

        Returns:
            The tokenizer's outputs and `labels`, `(batch, length)`, `entities`, `(batch, entities, 3)`, and if the
                collator has any, `relations`, `(batch, relations, 3)`.
        """
        batch, starts = encode_words(self.tokenizer, [row["tokens"] for row in rows])
        labels = [np.zeros(len(row["tokens"]), np.int64) for row in rows]
        for own, row in zip(labels, rows, strict=True):
            own[list(row.get("unknown") or ())] = UNKNOWN_INDEX
            if not all(0 <= each["start"] < each["end"] <= len(own) for each in row["entities"]):
                raise UserError(f"An entity lies outside the words {row['tokens']!r:.60}. Count its edges in words.")
        batch["labels"] = torch.full_like(batch["input_ids"], IGNORE_INDEX)
        batch["labels"][starts] = torch.from_numpy(np.concatenate(labels))
        try:
            batch["entities"] = _padded(
                [
                    [(each["start"], each["end"] - 1, self.types[each["type"]]) for each in row["entities"]]
                    for row in rows
                ]
            )
            if self.relations:
                links = (row.get("relations") or () for row in rows)
                batch["relations"] = _padded(
                    [[(each["head"], each["tail"], self.relations[each["type"]]) for each in own] for own in links]
                )
        except KeyError as error:
            raise UserError(f"{error} is not among the collator's types: {[*self.types, *self.relations]}.") from None
        return batch


def _padded(rows: Sequence[Sequence[tuple[int, int, int]]]) -> Tensor:
    table = np.full((len(rows), max(1, *map(len, rows)), 3), IGNORE_INDEX, np.int64)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = np.reshape(row, (-1, 3))
    return torch.from_numpy(table)
