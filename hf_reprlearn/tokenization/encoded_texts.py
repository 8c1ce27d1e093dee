"""Encoding texts or pairs once, to cut many batches from them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.split_texts import words_of_texts
from hf_reprlearn.tokenization.word_rules import NO_WORD, WordRules

Example = Mapping[str, Any]
"""It has `text`, and perhaps `text_pair` or a list of `choices`."""


def sides_of(examples: Sequence[Example]) -> list[list[str]]:
    """Return the first texts, and any second ones. Each choice makes a pair with its question."""
    if "choices" in examples[0]:
        return [
            [row["text"] for row in examples for _ in row["choices"]],
            [c for row in examples for c in row["choices"]],
        ]
    return [[row[name] for row in examples] for name in ("text", "text_pair") if name in examples[0]]


def within_reach(sides: list[list[Any]], tokenizer: Any, count: Callable[[Any], int]) -> list[list[Any]]:
    """Shorten the long texts of pairs to a few windows. `count` gives the tokens of a text, or of a list of words.

    To truncate a pair, `tokenizers` joins each leftover part of one text with each of the other, which takes gigabytes.
    """
    window, keeps_end = tokenizer.model_max_length, tokenizer.truncation_side == "left"

    def shortened(text: Any) -> Any:
        size = 8 * window
        while size < len(text):
            if count(part := text[-size:] if keeps_end else text[:size]) >= 2 * window:
                return part
            size *= 2
        return text

    return [list(map(shortened, side)) for side in sides] if len(sides) > 1 else sides


def _encodings(tokenizer: WordRules, examples: Sequence[Example], truncate: bool) -> tuple[list[Any], list[Any]]:
    """Return the encodings, and each example's words if the tokenizer splits them."""
    sides: list[list[Any]] = sides_of(examples)
    spelt: list[Any] = []
    if is_split := "word_pattern" in tokenizer.init_kwargs:  # a stock tokenizer reads raw text
        sides = [words_of_texts(side, tokenizer.splitting).lists() for side in sides]
        sides = within_reach(sides, tokenizer, len) if truncate else sides
        spelt, sides = list(zip(*sides, strict=True)), [list(map(tokenizer.visible, side)) for side in sides]
    elif truncate:
        sides = within_reach(sides, tokenizer, lambda text: len(tokenizer.encodings([text], False, False)[0]))
    inputs = list(zip(*sides, strict=True)) if len(sides) > 1 else sides[0]
    return tokenizer.encodings(inputs, is_split, truncate), spelt


def whole_lengths(tokenizer: WordRules, examples: Sequence[Example]) -> list[int]:
    """Count the tokens of each text or pair, without any cut."""
    return list(map(len, _encodings(tokenizer, examples, False)[0]))


class EncodedTexts:
    """`lengths` has the tokens of each text or pair, and `is_cut` says which ones `truncate` cut to the window."""

    def __init__(self, tokenizer: WordRules, examples: Sequence[Example], truncate: bool = True) -> None:
        encodings, spelt = _encodings(tokenizer, examples, truncate)
        self.lengths = list(map(len, encodings))
        self.is_cut = [len(each) >= tokenizer.model_max_length and bool(each.overflowing) for each in encodings]
        self.starts = np.cumsum([0, *self.lengths])
        self.pads_left = tokenizer.padding_side == "left"

        # Each column has the tokens of all the texts, and then padding.
        columns = {"input_ids": chain(*(each.ids for each in encodings), [tokenizer.pad_token_id])}
        if "token_type_ids" in tokenizer.model_input_names:
            columns["token_type_ids"] = chain(*(each.type_ids for each in encodings), [0])
        self.columns = {name: np.fromiter(values, np.int64) for name, values in columns.items()}
        places, self.tables = tokenizer.spell(encodings, spelt)
        self.places = np.fromiter(chain(*places, [NO_WORD]), np.int64)

    def batch(self, rows: Sequence[int]) -> dict[str, NDArray[np.int64]]:
        """Return what the tokenizer would for these texts, padded to one token or more, and without `word_ids`."""
        starts, ends = self.starts[:-1][rows, None], self.starts[1:][rows, None]
        width = max((ends - starts).max(), 1)
        tokens = (ends - width if self.pads_left else starts) + np.arange(width)  # (batch, length)
        is_real = (starts <= tokens) & (tokens < ends)
        tokens[~is_real] = -1
        batch = {name: column[tokens] for name, column in self.columns.items()}
        batch["attention_mask"] = is_real.astype(np.int64)
        return batch | {name: table[self.places[tokens]] for name, table in self.tables.items()}
