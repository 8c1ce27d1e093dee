"""A corpus as one run of tokens, cut into blocks in which each token predicts the next."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

from datasets import Dataset, Features, List, Value
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.batches import encoded_rows, padded

_FEATURES = Features(input_ids=List(Value("int32")), place=Value("int64"), length=Value("int32"))


def _opening(tokenizer: PreTrainedTokenizerBase) -> list[int]:
    return [] if tokenizer.bos_token_id in (None, tokenizer.eos_token_id) else [tokenizer.bos_token_id]


def _running_ids(dataset: Dataset, tokenizer: PreTrainedTokenizerBase) -> Iterator[list[int]]:
    """Yield each line's ids. The end token follows every line, or with subwords only a document's last line."""
    by_line, opening = getattr(tokenizer, "is_word_level", False), _opening(tokenizer)

    def lines() -> Iterator[dict[str, Any]]:
        for row, following in pairwise(chain(iter_rows(dataset), [{"document_id": None}])):
            ends = by_line or row["document_id"] != following["document_id"]
            yield {"text": row["text"] if ends else row["text"] + "\n", "ends": ends}

    if not opening:
        yield [tokenizer.eos_token_id]  # from which the very first token is predicted
    has_ended = True
    for row, ids, _ in encoded_rows(lines(), tokenizer):
        before = opening if has_ended else []
        has_ended = row["ends"]
        yield [*before, *ids, tokenizer.eos_token_id] if has_ended else before + ids


def causal_blocks(dataset: Dataset, tokenizer: PreTrainedTokenizerBase, block_size: int) -> Dataset:
    """Return rows of `block_size` + 1 ids. Each begins with the last of the row before, so all are predicted once."""
    if tokenizer.eos_token_id is None:
        raise UserError("The tokenizer has no end token, which a language model needs between texts. Name another.")

    def blocks() -> Iterator[list[int]]:
        waiting: list[int] = []
        for ids in _running_ids(dataset, tokenizer):
            waiting += ids
            starts = range(0, len(waiting) - block_size, block_size)
            yield from (waiting[start : start + block_size + 1] for start in starts)
            del waiting[: len(starts) * block_size]
        if len(waiting) > 1:
            yield waiting

    rows = ({"input_ids": ids, "place": place, "length": len(ids) - 1} for place, ids in enumerate(blocks()))
    return write_dataset(rows, _FEATURES)


class CausalCollator:
    """Batches `causal_blocks`. `labels` and `shift_labels` are the next tokens. A start token is never predicted."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, with_places: bool = False) -> None:
        self.pad_id, self.opening = tokenizer.pad_token_id, _opening(tokenizer)
        self.with_places = with_places

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        labels: Tensor = padded([row["input_ids"][1:] for row in rows], IGNORE_INDEX)
        inputs = padded([row["input_ids"][:-1] for row in rows], self.pad_id)
        batch = {"input_ids": inputs, "attention_mask": (labels != IGNORE_INDEX).long()}
        for start in self.opening:  # which always follows an end token, and would flatter the perplexity
            labels[labels == start] = IGNORE_INDEX
        places = {"places": [row["place"] for row in rows]} if self.with_places else {}
        return batch | {"labels": labels, "shift_labels": labels} | places


def stream_order(blocks: int, streams: int) -> Iterator[int]:
    """Order the blocks so that row i of each batch of `streams` rows continues row i of the batch before."""
    steps, longer = divmod(blocks, streams)
    for step in range(steps + 1):
        yield from (each * steps + min(each, longer) + step for each in range(streams if step < steps else longer))
