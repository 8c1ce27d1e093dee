"""The examples of a masked language model (Devlin et al. 2019, section 3.1 and appendix A.2)."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from datasets import Dataset, Features, List, Value
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.data.seeded_collator import DrawingCollator
from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.options import require_probabilities
from hf_reprlearn.tasks.batches import encoded_rows, padded

_FEATURES = Features(
    input_ids=List(Value("int32")),
    token_type_ids=List(Value("int8")),
    starts_word=List(Value("bool")),
    is_random_next=Value("int8"),
    length=Value("int32"),
)
_PAIRS_AT_ONCE = 2000

Tokens = list[tuple[int, bool]]
"""Each token's id, and whether it begins a word."""


def _documents(dataset: Dataset, tokenizer: PreTrainedTokenizerBase) -> Iterator[Iterator[Tokens]]:
    def tokens(ids: list[int], encoding: Any) -> Tokens:
        words = range(len(ids)) if encoding is None else encoding.word_ids
        return list(zip(ids, (before != word for before, word in pairwise([None, *words])), strict=True))

    rows = (  # a vocabulary over bytes spells the space between two lines
        row | {"text": " " + row["text"]} if place else row
        for _, document in groupby(iter_rows(dataset), itemgetter("document_id"))
        for place, row in enumerate(document)
    )
    for _, lines in groupby(encoded_rows(rows, tokenizer), lambda each: each[0]["document_id"]):
        yield (tokens(ids, encoding) for _, ids, encoding in lines)


def _segments(lines: Iterable[Tokens], room: int) -> Iterator[list[Tokens]]:
    """Gather whole lines for as long as they fit. A longer line is cut up."""
    segment: list[Tokens] = []
    size = 0
    for piece in (line[start : start + room] for line in lines for start in range(0, len(line), room)):
        if size + len(piece) > room:
            yield segment
            segment, size = [], 0
        segment.append(piece)
        size += len(piece)
    if segment:
        yield segment


def _pairs(lines: Iterable[Tokens], room: int) -> Iterator[tuple[list[Tokens], list[Tokens]]]:
    """Pair consecutive segments of at most half the `room` each. A leftover segment is split between its lines."""
    segments = _segments(lines, room // 2)
    for first in segments:
        middle = (len(first) + 1) // 2
        yield (first, second) if (second := next(segments, None)) else (first[:middle], first[middle:])


def _with_random_seconds(pairs: Iterator[tuple[Any, Any]], seed: int) -> Iterator[tuple[Any, Any, int]]:
    """Swap the second segments among a random half of the pairs, and add the label `is_random_next`."""
    draws = random.Random(seed)
    while group := list(islice(pairs, _PAIRS_AT_ONCE)):
        chosen = [index for index, (_, second) in enumerate(group) if second and draws.random() < 0.5]
        donors = dict(zip(chosen, chosen[len(chosen) // 2 :] + chosen[: len(chosen) // 2], strict=True))
        for index, (first, second) in enumerate(group):
            donor = donors.get(index, index)
            yield first, group[donor][1], int(donor != index) if second else IGNORE_INDEX


def masked_examples(
    dataset: Dataset, tokenizer: PreTrainedTokenizerBase, block_size: int, as_pairs: bool = False, seed: int = 0
) -> Dataset:
    """Return rows of at most `block_size` ids, special ones included. None crosses the end of a document."""
    room, templates = block_size - tokenizer.num_special_tokens_to_add(as_pairs), {}
    if room < 2:
        raise UserError(f"--block_size {block_size} leaves no room beside the special tokens. Give more.")
    for sides in ([tokenizer.mask_token], [tokenizer.mask_token] * 2):
        found = tokenizer(*sides, return_token_type_ids=True)
        templates[len(sides)] = list(zip(found["input_ids"], found["token_type_ids"], strict=True))

    def row(first: list[Tokens], second: list[Tokens], is_random: int) -> dict[str, Any]:
        texts = [first, second] if second else [first]
        waiting, entries = iter(texts), []
        for special, kind in templates[len(texts)]:
            lines = next(waiting) if special == tokenizer.mask_token_id else [[(special, True)]]
            entries += [(token, starts, kind) for line in lines for token, starts in line]
        columns = dict(zip(("input_ids", "starts_word", "token_type_ids"), zip(*entries, strict=True), strict=True))
        return columns | {"is_random_next": is_random, "length": len(entries)}

    documents = _documents(dataset, tokenizer)
    if as_pairs:
        texts = _with_random_seconds((pair for lines in documents for pair in _pairs(lines, room)), seed)
    else:
        texts = ((segment, [], IGNORE_INDEX) for lines in documents for segment in _segments(lines, room))
    return write_dataset((row(*each) for each in texts), _FEATURES)


def with_mask_token(tokenizer: PreTrainedTokenizerBase) -> PreTrainedTokenizerBase:
    if tokenizer.mask_token_id is None:
        raise UserError("The tokenizer has no mask token, which a masked language model needs. Name another.")
    return tokenizer


def _word_starts(row: Mapping[str, Any]) -> Sequence[bool]:
    if "starts_word" in row:
        return row["starts_word"]
    if "word_ids" not in row:
        raise UserError('whole_word_mask needs the words of each row. Add `row["word_ids"] = encoding.word_ids()`.')
    return [before != word for before, word in pairwise([-2, *row["word_ids"]])]


class MaskingCollator(DrawingCollator):
    """Batches tokenized texts for masked language modelling, with new masks each time (Liu et al. 2019).

    Of the tokens that are chosen, 80% become the mask token, 10% become a random token, and 10% stay. Special tokens
    are neither chosen nor used as random tokens.

    Args:
        tokenizer: The model's tokenizer.
        mlm_probability: The share of the tokens that are chosen.
        whole_word_mask: Choose a word's tokens together. Each row then needs `word_ids`.
        next_sentence_prediction: Pass on each row's `is_random_next`.
        generator: The random generator for rows without a `seed`. By default torch's global one.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        mlm_probability: float = 0.15,
        whole_word_mask: bool = False,
        next_sentence_prediction: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        self.mlm_probability = mlm_probability
        require_probabilities(self, "mlm_probability")
        self.pad_id, self.mask_id = tokenizer.pad_token_id, with_mask_token(tokenizer).mask_token_id
        self.is_ordinary = torch.ones(len(tokenizer), dtype=torch.bool)
        self.is_ordinary[tokenizer.all_special_ids] = False
        self.ordinary = self.is_ordinary.nonzero()[:, 0]
        self.whole_word_mask = whole_word_mask
        self.next_sentence_prediction = next_sentence_prediction
        self.has_segments = next_sentence_prediction or "token_type_ids" in tokenizer.model_input_names
        self.generator = generator

    def _draws(self, row: Mapping[str, Any]) -> Tensor:
        shape = len(row["input_ids"]), 3
        if "seed" in row:
            return torch.from_numpy(np.random.default_rng(row["seed"]).random(shape))
        return torch.rand(shape, dtype=torch.float64, generator=self.generator)

    def __call__(self, given: Sequence[Mapping[str, Any] | Sequence[int]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            given: The tokenizer's output for each text, or only its ids. A row's `seed`, if it has one, decides its
                masks.

        Returns:
            The masked `input_ids`, the `attention_mask`, any `token_type_ids`, and `labels`, which are the true ids of
                the chosen tokens and -100 elsewhere, each `(batch, length)`. With `next_sentence_prediction` also
                `is_random_next`, `(batch,)`.
        """
        rows = [row if isinstance(row, Mapping) else {"input_ids": row} for row in given]
        ids = padded([row["input_ids"] for row in rows], IGNORE_INDEX)
        is_real = ids != IGNORE_INDEX
        ids[~is_real] = self.pad_id
        if "attention_mask" in rows[0]:
            is_real = padded([row["attention_mask"] for row in rows], 0).bool()
        choices, ways, others = pad_sequence(list(map(self._draws, rows)), batch_first=True).unbind(2)
        if self.whole_word_mask:
            choices = choices.gather(1, (padded(list(map(_word_starts, rows)), 0).cumsum(1) - 1).clamp(min=0))
        chosen = self.is_ordinary[ids] & (choices < self.mlm_probability)
        shown = torch.where(ways < 0.8, self.mask_id, self.ordinary[(others * len(self.ordinary)).long()])
        batch = {
            "input_ids": torch.where(chosen & (ways < 0.9), shown, ids),
            "attention_mask": is_real.long(),
            "labels": ids.masked_fill(~chosen, IGNORE_INDEX),
        }
        if self.has_segments and "token_type_ids" in rows[0]:
            batch["token_type_ids"] = padded([row["token_type_ids"] for row in rows], 0)
        if self.next_sentence_prediction:
            batch["is_random_next"] = torch.tensor([row["is_random_next"] for row in rows])
        return batch
