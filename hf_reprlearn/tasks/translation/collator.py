"""Pairs as token ids, and as padded batches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from datasets import Dataset, Features, List, Value
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_blocks, write_dataset
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.batches import padded, source_inputs
from hf_reprlearn.text.typography import without_marks

_FEATURES = Features(input_ids=List(Value("int32")), labels=List(Value("int32")), length=Value("int32"))


def encode_pairs(
    dataset: Dataset, tokenizer: PreTrainedTokenizerBase, prefix: str, limits: tuple[int, int], drops: bool
) -> Dataset:
    """Encode `source` and `target`. A pair with a side over its limit of tokens is dropped, or else cut.

    `length` is that of the longer side.
    """

    spare = 1 if drops else 0  # one token more shows that a side is too long

    def rows() -> Iterator[dict[str, Any]]:
        for block in iter_blocks(dataset, ["source", "target"]):
            sources = [prefix + without_marks(text) for text in block["source"]]
            sides = {"text": sources, "text_target": block["target"]}
            encoded = [
                tokenizer(**{name: texts}, truncation=True, max_length=limit + spare)["input_ids"]
                for (name, texts), limit in zip(sides.items(), limits, strict=True)
            ]
            for source, target in zip(*encoded, strict=True):
                if len(source) <= limits[0] and len(target) <= limits[1]:
                    yield {"input_ids": source, "labels": target, "length": max(len(source), len(target))}

    return write_dataset(rows(), _FEATURES)


class TranslationCollator:
    """Batches pairs of a source and its translation, for any encoder-decoder.

    For raw text, `Trainer` needs `remove_unused_columns=False`.

    Args:
        tokenizer: The model's tokenizer.
        source_prefix: Text to put before each raw source, such as T5's instruction.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, source_prefix: str = "") -> None:
        self.tokenizer = tokenizer
        self.source_prefix = source_prefix

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch, padded on the right.

        Args:
            rows: Each has the texts `source` and `target`, which are cut to the tokenizer's window, or their ids as
                `input_ids` and `labels`.

        Returns:
            `input_ids` and `attention_mask`, `(batch, length)`, and `labels`, `(batch, target_length)`, with -100 at
                padding.
        """
        if "input_ids" in rows[0]:
            sources, targets = ([row[name] for row in rows] for name in ("input_ids", "labels"))
        else:
            texts = [self.source_prefix + without_marks(row["source"]) for row in rows]
            encoded = self.tokenizer(texts, text_target=[row["target"] for row in rows], truncation=True)
            sources, targets = encoded["input_ids"], encoded["labels"]
        return source_inputs(sources, self.tokenizer.pad_token_id) | {"labels": padded(targets, IGNORE_INDEX)}
