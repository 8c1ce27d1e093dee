"""Pairing a question with overlapping windows of a passage, with any tokenizer. A passage is tokenised only once."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.tokenization.word_rules import WordRules

_CHARACTERS_AT_ONCE = 200_000


class Tokens(NamedTuple):
    """A text's ids, and the `(tokens, 2)` character offsets of each token and of the word that holds it.

    With `has_saved_words` the words are those of a `WordTokenizer`. Otherwise they are a stock pre-tokenizer's pieces.
    """

    text: str
    ids: list[int]
    offsets: NDArray[np.int64]
    word_offsets: NDArray[np.int64]
    has_saved_words: bool

    def covering(self, start: int, end: int) -> tuple[int, int] | None:
        """Return the first and last token that overlap these characters."""
        found = np.flatnonzero((self.offsets[:, 1] > start) & (self.offsets[:, 0] < end))
        return (int(found[0]), int(found[-1])) if len(found) else None


class Window(NamedTuple):
    """`row` is what `pad_windows` takes. Its tokens from `at` on are the passage's `first` to `first + size`."""

    row: dict[str, list[Any]]
    at: int
    first: int
    size: int
    no_answer: int


@dataclass(frozen=True)
class Windowing:
    """Cuts windows of `max_seq_len` tokens, of which neighbours share `doc_stride`, as in transformers 4.

    A long question leaves less room, and then the windows share at most three quarters of theirs.
    """

    tokenizer: PreTrainedTokenizerBase
    max_seq_len: int
    doc_stride: int
    max_question_len: int
    passage_first: bool = False
    template: list[tuple[int | None, int, int]] = dataclasses.field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if not self.tokenizer.is_fast:
            raise UserError(f"{type(self.tokenizer).__name__} gives no offsets; use a model that has a tokenizer.json.")
        pair = self.tokenizer("a", "b", return_token_type_ids=True)
        for entry in zip(pair.sequence_ids(), pair["input_ids"], pair["token_type_ids"], strict=True):
            if entry[0] is None or entry[0] not in [side for side, _, _ in self.template]:
                self.template.append(entry)
        if not 2 <= self.room <= self.tokenizer.model_max_length - (len(self.template) - 2):
            raise UserError(
                f"A window of {self.max_seq_len} tokens does not suit this model. Give from {len(self.template)} to "
                f"{self.tokenizer.model_max_length}."
            )
        if self.doc_stride >= self.max_seq_len:
            raise UserError(f"doc_stride={self.doc_stride} is the overlap of windows of {self.max_seq_len}. Give less.")

    @cached_property
    def columns(self) -> list[str]:
        """What a window's row holds. Each token's word stands in for its `char_ids`, which take much more room."""
        names, columns = self.tokenizer.model_input_names, ["input_ids"]
        if "token_type_ids" in names:
            columns.append("token_type_ids")
        if "char_ids" in names or "piece_ids" in names:
            columns.append("spellings")
        return columns

    @property
    def room(self) -> int:
        """The tokens of question and passage in one window."""
        return self.max_seq_len - (len(self.template) - 2)

    @property
    def question_room(self) -> int:
        return min(self.max_question_len, self.room // 2)

    def truncates(self, question: Tokens) -> bool:
        """Whether the windows lack the end of this question."""
        return len(question.ids) > self.question_room

    def tokenise(self, texts: set[str]) -> dict[str, Tokens]:
        if not texts:
            return {}
        distinct, found = list(texts), {}
        encoded = self.tokenizer(distinct, add_special_tokens=False, return_attention_mask=False, verbose=False)
        for text, encoding in zip(distinct, encoded.encodings, strict=True):
            offsets = np.array(encoding.offsets, np.int64).reshape(-1, 2)
            words = np.array(encoding.word_ids, np.int64)
            firsts, lasts = np.searchsorted(words, words), np.searchsorted(words, words, "right") - 1
            word_offsets = np.stack([offsets[firsts, 0], offsets[lasts, 1]], 1)
            found[text] = Tokens(text, encoding.ids, offsets, word_offsets, isinstance(self.tokenizer, WordRules))
        return found

    def windows(self, question: Tokens, passage: Tokens) -> Iterator[Window]:
        asked = min(len(question.ids), self.question_room)
        capacity, total = self.room - asked, len(passage.ids)
        overlap = min(self.doc_stride, capacity * 3 // 4)
        for first in range(0, max(total - overlap, 1), capacity - overlap):
            yield self._window([(question, 0, asked), (passage, first, min(first + capacity, total))])

    def _window(self, parts: list[tuple[Tokens, int, int]]) -> Window:
        row: dict[str, list[Any]] = {"input_ids": [], "token_type_ids": [], "spellings": []}
        at = no_answer = 0
        for side, special, token_type in self.template:
            ids, spellings = [special], [""]
            if side is not None:
                tokens, start, end = parts[side ^ self.passage_first]
                ids = tokens.ids[start:end]
                at = len(row["input_ids"]) if side ^ self.passage_first else at
                if "spellings" in self.columns:
                    spellings = [tokens.text[a:b] for a, b in tokens.word_offsets[start:end].tolist()]
            elif special == self.tokenizer.cls_token_id:
                no_answer = len(row["input_ids"])
            row["input_ids"] += ids
            row["token_type_ids"] += [token_type] * len(ids)
            row["spellings"] += spellings
        _, first, end = parts[1]
        return Window({name: row[name] for name in self.columns}, at, first, end - first, no_answer)


def with_tokens(
    rows: Iterable[Mapping[str, Any]], windowing: Windowing
) -> Iterator[tuple[Mapping[str, Any], Tokens, Tokens]]:
    """Stream rows with the tokens of their `question` and their `context`."""
    rows, tokens = iter(rows), dict[str, Tokens]()
    while True:
        held, texts, characters = [], set[str](), 0
        for row in rows:
            held.append(row)
            new = {row["question"], row["context"]} - texts
            texts |= new
            if (characters := characters + 100 + sum(map(len, new))) >= _CHARACTERS_AT_ONCE:
                break
        if not held:
            return
        tokens = {text: tokens[text] for text in texts & tokens.keys()} | windowing.tokenise(texts - tokens.keys())
        yield from ((row, tokens[row["question"]], tokens[row["context"]]) for row in held)


def pad_windows(tokenizer: PreTrainedTokenizerBase, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    """Return a model's inputs, padded on the right."""
    lengths = np.array([len(row["input_ids"]) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    batch = {"attention_mask": mask.astype(np.int64)}
    for name, filler in (("input_ids", tokenizer.pad_token_id), ("token_type_ids", 0)):
        if name in rows[0]:
            batch[name] = np.full(mask.shape, filler, np.int64)
            batch[name][mask] = np.concatenate([row[name] for row in rows])
    if "spellings" in rows[0]:
        numbers, places = {"": 0}, np.zeros(mask.shape, np.int64)
        places[mask] = [numbers.setdefault(word, len(numbers)) for row in rows for word in row["spellings"]]
        batch |= {name: table[places - 1] for name, table in tokenizer.spelling_tables(list(numbers)[1:]).items()}
    return {name: torch.from_numpy(values) for name, values in batch.items()}
