"""Encoding a long run of words once, to cut many batches from it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.tokenization.word_rules import NO_WORD, WordRules


class EncodedWords:
    """Words whose tokens are known. `sizes` has the number of tokens of each.

    A word's tokens do not depend on its neighbours. So the distinct words go through the tokenizer once, as one text,
    and a batch is a selection of that text's tokens: its opening special tokens, some words, and its closing ones.
    """

    def __init__(self, tokenizer: WordRules, words: Sequence[str]) -> None:
        places = {word: place for place, word in enumerate(dict.fromkeys(words))}
        (encoding,) = tokenizer.encodings([tokenizer.visible(list(places))], is_split=True, truncate=False)
        owners = np.array([NO_WORD if word is None else word for word in encoding.word_ids], np.int64)
        counts = np.bincount(owners[owners != NO_WORD], minlength=len(places))
        if not counts.all():
            word = list(places)[counts.argmin()]
            raise UserError(f"The tokenizer gives the word {word!r:.60} no token. Is it this model's tokenizer?")
        self.capacity = tokenizer.word_capacity
        self.opening = int((owners != NO_WORD).argmax()) if places else len(owners)
        self.words_end, self.padding = self.opening + int(counts.sum()), len(owners)
        columns = {"input_ids": [*encoding.ids, tokenizer.pad_token_id], "attention_mask": [1] * len(owners) + [0]}
        if "token_type_ids" in tokenizer.model_input_names:
            columns["token_type_ids"] = [*encoding.type_ids, 0]
        self.table = {name: np.array(values, np.int64) for name, values in columns.items()}
        spelt = np.append(owners, NO_WORD)
        self.table |= {name: rows[spelt] for name, rows in tokenizer.spelling_tables(list(places)).items()}

        kinds = np.fromiter(map(places.__getitem__, words), np.int64, len(words))
        self.sizes = counts[kinds]
        self.before = np.concatenate([[0], self.sizes.cumsum()])  # the number of tokens before each word
        self.word_of = np.arange(len(words)).repeat(self.sizes)  # (tokens,)
        first_rows = (self.opening + counts.cumsum() - counts)[kinds]
        self.row_of = np.arange(len(self.word_of)) + (first_rows - self.before[:-1])[self.word_of]  # (tokens,)

    def batch(self, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> dict[str, NDArray[np.int64]]:
        """Return what the tokenizer would for each `words[start:end]`, truncated and padded on the right."""
        first, closing = self.before[starts, None], self.padding - self.words_end
        lengths = np.minimum(self.before[ends, None] - first, self.capacity)  # (batch, 1)
        steps = np.arange(-self.opening, lengths.max() + closing)  # each slot's distance from the first word
        in_word = (steps >= 0) & (steps < lengths)  # (batch, length)
        tokens = (first + steps)[in_word]
        rows = np.where(steps < 0, steps + self.opening, np.minimum(self.words_end + steps - lengths, self.padding))
        rows[in_word] = self.row_of[tokens]
        word_ids = np.full_like(rows, NO_WORD)
        word_ids[in_word] = self.word_of[tokens] - starts.repeat(lengths[:, 0])
        return {name: values[rows] for name, values in self.table.items()} | {"word_ids": word_ids}
