"""Turning examples into padded batches."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.encoded_words import EncodedWords


class TaggingCollator:
    """Encodes rows of `tokens` and `tags` as they are batched. `Trainer` needs `remove_unused_columns=False` for it.

    A word's first token gets its tag's index in `labels`, or -1 for the unknown tag "?". Every other token gets -100.
    Padding is on the right.
    """

    def __init__(self, tokenizer: WordTokenizer, labels: Sequence[str]) -> None:
        self.tokenizer = tokenizer
        self.tag_ids = {UNKNOWN_TAG: UNKNOWN_INDEX} | {label: index for index, label in enumerate(labels)}

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        edges = np.cumsum([0, *(len(row["tokens"]) for row in rows)])
        words = EncodedWords(self.tokenizer, [word for row in rows for word in row["tokens"]])
        batch = words.batch(edges[:-1], edges[1:])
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
        batch["labels"] = torch.full_like(batch["input_ids"], IGNORE_INDEX)
        batch["labels"][starts] = batch["labels"].new_tensor(tags)
        return batch
