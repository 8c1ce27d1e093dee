"""Encoding a long run of words once, to cut many batches from it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.tokenization.word_rules import NO_WORD, WordRules


class EncodedWords:
    """Words whose tokens are known. `sizes` has the number of tokens of each.

    A word's tokens do not depend on its neighbours. So the distinct words go through the tokenizer once, as one text,
    and a batch is a selection of that text's tokens: its opening special tokens, some words, and its closing ones.

    `encode` may be a faster equivalent of `tokens_of_words`.
    """

    def __init__(self, tokenizer: WordRules, words: Sequence[str], encode: Callable[..., Any] | None = None) -> None:
        keys: Sequence[Any] = words
        if tokenizer.init_kwargs.get("as_stock"):  # a `Piece` brings its tokens along
            keys = [getattr(word, "ids", word) for word in words]
        distinct = dict.fromkeys(keys)
        written = [key for key in distinct if isinstance(key, str)]
        pieces = [key for key in distinct if isinstance(key, tuple)]
        places = {key: place for place, key in enumerate(written + pieces)}
        ids, type_ids, owners = (encode or tokens_of_words)(tokenizer, written, pieces)
        counts = np.bincount(owners[owners != NO_WORD], minlength=len(places))
        if not counts.all():
            word = list(places)[counts.argmin()]
            raise UserError(f"The tokenizer gives the word {word!r:.60} no token. Is it this model's tokenizer?")
        self.capacity = tokenizer.word_capacity
        self.opening = int((owners != NO_WORD).argmax()) if places else len(owners)
        self.words_end, self.padding = self.opening + int(counts.sum()), len(owners)
        columns = {"input_ids": [*ids, tokenizer.pad_token_id], "attention_mask": [1] * len(owners) + [0]}
        if "token_type_ids" in tokenizer.model_input_names:
            columns["token_type_ids"] = [*type_ids, 0]
        self.table = {name: np.array(values, np.int64) for name, values in columns.items()}
        spelt = np.append(owners, NO_WORD)
        self.table |= {name: rows[spelt] for name, rows in tokenizer.spelling_tables(written).items()}

        kinds = np.fromiter(map(places.__getitem__, keys), np.int64, len(words))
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


def tokens_of_words(
    tokenizer: WordRules, words: list[str], pieces: Sequence[tuple[int, ...]] = ()
) -> tuple[list[int], list[int], NDArray[np.int64]]:
    """Encode words and then pieces as one text. Return each token's id, its type, and the index of its word."""
    stand_in = [tokenizer.pad_token] if pieces else []
    (encoding,) = tokenizer.encodings([tokenizer.visible(words + stand_in)], is_split=True, truncate=False)
    ids, type_ids = encoding.ids, encoding.type_ids
    owners = [NO_WORD if word is None else word for word in encoding.word_ids]
    if pieces:
        at = owners.index(len(words))
        place = slice(at, at + owners.count(len(words)))
        ids[place] = [token for piece in pieces for token in piece]
        type_ids[place] = [type_ids[at]] * sum(map(len, pieces))
        owners[place] = [number for number, piece in enumerate(pieces, len(words)) for _ in piece]
    return ids, type_ids, np.array(owners, np.int64)
