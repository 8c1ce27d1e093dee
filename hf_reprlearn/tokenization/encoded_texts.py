"""Encoding texts or pairs once, to cut many batches from them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.split_texts import words_of_texts
from hf_reprlearn.text.word_types import ranges
from hf_reprlearn.tokenization.encoded_words import tokens_of_words
from hf_reprlearn.tokenization.word_rules import NO_WORD, WordRules

Example = Mapping[str, Any]
"""It has `text`, and perhaps `text_pair` or a list of `choices`."""

_FEW_CHARACTERS = 500  # are encoded sooner text by text than by word type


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


class _Tokens(NamedTuple):
    """The tokens of all the texts, one text after another. `places` are their rows in the spelling `tables`."""

    lengths: list[int]
    is_cut: list[bool]
    ids: NDArray[np.int64]
    type_ids: NDArray[np.int64]
    places: NDArray[np.int64]
    tables: dict[str, NDArray[np.int64]]


def _tokens_of_each(tokenizer: WordRules, examples: Sequence[Example], truncate: bool) -> _Tokens:
    """Have the tokenizer encode every example."""
    encodings, spelt = _encodings(tokenizer, examples, truncate)
    places, tables = tokenizer.spell(encodings, spelt)
    type_ids = (each.type_ids for each in encodings) if "token_type_ids" in tokenizer.model_input_names else ()
    return _Tokens(
        list(map(len, encodings)),
        [len(each) >= tokenizer.model_max_length and bool(each.overflowing) for each in encodings],
        np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int64),
        np.fromiter(chain.from_iterable(type_ids), np.int64),
        np.fromiter(chain.from_iterable(places), np.int64),
        tables,
    )


def _tokens_by_type(tokenizer: WordRules, texts: Sequence[str], truncate: bool) -> _Tokens:
    """Encode the distinct words as one text, and select each text's tokens from it, as `EncodedWords` does."""
    types, indices, lengths = words_of_texts(texts, tokenizer.splitting)
    ids, type_ids, owners = tokens_of_words(tokenizer, types)
    counts = np.bincount(owners[owners != NO_WORD], minlength=len(types))
    opening = int((owners != NO_WORD).argmax()) if counts.any() else len(owners)
    closing = np.arange(opening + counts.sum(), len(owners))
    rows = ranges((opening + counts.cumsum() - counts)[indices], counts[indices])  # of the words' tokens
    edges = np.concatenate([[0], counts[indices].cumsum()])[np.concatenate([[0], lengths.cumsum()])]
    whole = kept = edges[1:] - edges[:-1]
    if truncate and whole.max() > (capacity := tokenizer.word_capacity):
        kept = np.minimum(whole, max(capacity, 0))
        rows = rows[ranges(edges[1:] - kept if tokenizer.truncation_side == "left" else edges[:-1], kept)]
    sizes = opening + kept + len(closing)
    ends = sizes.cumsum()
    starts, selected = ends - sizes, np.empty(ends[-1], np.int64)
    selected[starts[:, None] + np.arange(opening)] = np.arange(opening)
    selected[ranges(starts + opening, kept)] = rows
    selected[ends[:, None] + np.arange(-len(closing), 0)] = closing
    is_read = np.zeros(len(types), bool)  # a word that is cut off must not widen the tables
    is_read[owners[rows]] = True
    tables = tokenizer.spelling_tables(list(compress(types, is_read.tolist()))) if tokenizer.spelled_outputs else {}
    places = np.append(is_read.cumsum() - 1, NO_WORD)[owners[selected]]
    columns = np.array([ids, type_ids], np.int64)[:, selected]
    return _Tokens(sizes.tolist(), (kept < whole).tolist(), columns[0], columns[1], places, tables)


def whole_lengths(tokenizer: WordRules, examples: Sequence[Example]) -> list[int]:
    """Count the tokens of each text or pair, without any cut."""
    return list(map(len, _encodings(tokenizer, examples, False)[0]))


class EncodedTexts:
    """`lengths` has the tokens of each text or pair, and `is_cut` says which ones `truncate` cut to the window."""

    def __init__(self, tokenizer: WordRules, examples: Sequence[Example], truncate: bool = True) -> None:
        texts, *others = sides_of(examples)
        if "word_pattern" in tokenizer.init_kwargs and not others and sum(map(len, texts)) >= _FEW_CHARACTERS:
            tokens = _tokens_by_type(tokenizer, texts, truncate)
        else:
            tokens = _tokens_of_each(tokenizer, examples, truncate)
        self.lengths, self.is_cut, self.tables = tokens.lengths, tokens.is_cut, tokens.tables
        self.starts = np.cumsum([0, *self.lengths])
        self.pads_left = tokenizer.padding_side == "left"

        # Each column has the tokens of all the texts, and then padding.
        self.columns = {"input_ids": np.append(tokens.ids, tokenizer.pad_token_id)}
        if "token_type_ids" in tokenizer.model_input_names:
            self.columns["token_type_ids"] = np.append(tokens.type_ids, 0)
        self.places = np.append(tokens.places, NO_WORD)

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
