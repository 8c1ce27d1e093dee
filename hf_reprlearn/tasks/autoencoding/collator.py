"""The batches of an autoencoder of text, whose input may be corrupted."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.data.seeded_collator import DrawingCollator
from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.masking import own_labels
from hf_reprlearn.options import option, require_at_least, require_probabilities
from hf_reprlearn.tasks.batches import source_inputs
from hf_reprlearn.text.typography import UNSPACED, UNSPACED_CHARACTER

_WORD = re.compile(f" ?(?:[{UNSPACED}]|[^ {UNSPACED}]+)")


def _words(text: str) -> list[str]:
    """Split a text into words, each with the space before it. In a script without spaces, a character is a word."""
    text = " ".join(text.split())
    return _WORD.findall(text if UNSPACED_CHARACTER.match(text) else f" {text}")


@dataclass(kw_only=True)
class WordNoise:
    """How the words of a text are corrupted (Hill et al. 2016; Lample et al. 2018)."""

    delete_probability: float = option("The chance that a word of the input is left out. One always stays.", 0.0)
    insert_probability: float = option("The chance that a random word is put before a word.", 0.0)
    substitute_probability: float = option("The chance that a random word takes a word's place.", 0.0)
    shuffle_distance: int = option("Shuffle the words, so that none moves further than this.", 0)

    def __post_init__(self) -> None:
        require_probabilities(self, "delete_probability", "insert_probability", "substitute_probability")
        require_at_least(self, shuffle_distance=0)

    def corrupt(self, words: Sequence[str], others: Sequence[str], draws: np.random.Generator) -> list[str]:
        """Return the words with noise. Inserted and substituted words are drawn from `others`."""
        chances = [self.delete_probability, self.insert_probability, self.substitute_probability]
        deleted, inserted, substituted = (draws.random((len(words), 3)) < chances).T
        if len(words) and deleted.all():
            deleted[draws.integers(len(words))] = False
        result = []
        for at, (before, instead) in enumerate(draws.integers(max(len(others), 1), size=(len(words), 2))):
            if inserted[at]:
                result.append(others[before])
            if not deleted[at]:
                result.append(others[instead] if substituted[at] else words[at])
        places = np.arange(len(result)) + draws.random(len(result)) * (self.shuffle_distance + 1)
        return [result[at] for at in places.argsort()]


class DenoisingCollator(DrawingCollator):
    """Batches texts for an autoencoder, and corrupts its input with word noise.

    Args:
        tokenizer: The model's tokenizer.
        block_size: The most labels in a row. By default the tokenizer's window.
        **noise: `delete_probability`, `insert_probability` and `substitute_probability` for each word, and
            `shuffle_distance`, the farthest that a word may move. All are 0 by default. Random words come from the same
            batch.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, block_size: int | None = None, **noise: Any) -> None:
        self.tokenizer = tokenizer
        self.longest = (block_size or tokenizer.model_max_length) - 1
        self.noise = WordNoise(**noise)
        self.end_id = tokenizer.eos_token_id if tokenizer.sep_token_id is None else tokenizer.sep_token_id
        if self.end_id is None:
            raise UserError("The tokenizer has no separator and no end token, and an autoencoder needs one.")

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has a `text`, and may have a `seed` for its noise.

        Returns:
            The corrupted texts' `input_ids` and `attention_mask`, `(batch, length)`, and as `labels` the clean texts'
                ids and the end token, `(batch, target_length)`.
        """
        batch = self._encode([row["text"] for row in rows])
        labels = own_labels(batch["input_ids"], batch["attention_mask"], self.tokenizer.cls_token_id, self.end_id)
        return (batch if self.noise == WordNoise() else self._encode(self.corrupted(rows))) | {"labels": labels}

    def corrupted(self, rows: Sequence[Mapping[str, Any]]) -> list[str]:
        texts = [_words(row["text"]) for row in rows]
        others = [word for words in texts for word in words]
        pairs = zip(texts, rows, strict=True)
        return ["".join(self.noise.corrupt(words, others, self.draws(row))).lstrip() for words, row in pairs]

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """Count each text's tokens. One that has more than `longest` is cut."""
        return list(map(len, self._ids(texts, self.longest + 1)))

    def _ids(self, texts: Sequence[str], most: int) -> list[list[int]]:
        found = self.tokenizer(list(texts), truncation=True, max_length=most, split_special_tokens=True)["input_ids"]
        return [ids or [self.end_id] for ids in found]

    def _encode(self, texts: Sequence[str]) -> dict[str, Tensor]:
        return source_inputs(self._ids(texts, self.longest), self.end_id)
