"""Long examples in training: each window is a row, and validation pools the windows as prediction does."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from datasets import Dataset, Features, Value
from numpy.typing import NDArray
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_column, row_blocks, write_dataset
from hf_reprlearn.runtime.classes import warn_of_cuts
from hf_reprlearn.runtime.whole_texts import logit_pooling, pool_windows
from hf_reprlearn.tokenization.text_windows import text_windows
from hf_reprlearn.tokenization.texts import count_tokens

logger = logging.getLogger(__name__)

_OWNER, _TOKENS = "example_number", "window_tokens"


def fitting_rows(
    dataset: Dataset, tokenizer: PreTrainedTokenizerBase, has_window: bool, truncation: bool, numbered: bool = False
) -> Dataset:
    """Return rows that a model can read, each with its `length` in tokens.

    Args:
        dataset: Texts, pairs or multiple choices, with their labels.
        tokenizer: Its `model_max_length` is the window.
        has_window: Whether a long example becomes a row for each of its windows. Otherwise it stays whole.
        truncation: Whether it is to be cut instead.
        numbered: Add the columns that `by_example` needs.
    """
    window, count, long = tokenizer.model_max_length, partial(count_tokens, tokenizer), 0
    columns = ["length", _OWNER, _TOKENS] if numbered else ["length"]

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal long
        measured = (each for block in row_blocks(dataset) for each in zip(block, count(block), strict=True))
        for number, (row, length) in enumerate(measured):
            long += length > window
            parts: list[Any] = [(row, min(length, window) if truncation else length, 1)]
            if length > window and has_window and not truncation:
                examples, tokens = zip(*text_windows(row, count, window), strict=True)
                parts = list(zip(examples, count(examples), tokens, strict=True))
            for part, size, weight in parts:
                yield part | dict(zip(columns, (size, number, weight), strict=False))

    fitting = write_dataset(rows(), Features(dataset.features | dict.fromkeys(columns, Value("int64"))))
    if truncation:
        warn_of_cuts(long, len(dataset), window)
    elif long and has_window:
        logger.info("%d of %d examples are longer than %d tokens, and are read in windows.", long, len(dataset), window)
    return fitting


def by_example(
    rows: Dataset, logits: NDArray[Any], gold: NDArray[Any], problem_type: str
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Map the logits and the labels of `numbered` rows to those of the examples that the rows came from."""
    owners, tokens = (list(iter_column(rows, name)) for name in (_OWNER, _TOKENS))
    pooled = pool_windows(logits, owners, tokens, logit_pooling(problem_type))
    return pooled, gold[np.unique(owners, return_index=True)[1]]
