"""One row of numbers for each text, pair or multiple choice, however long it is. Torch and exports share this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.text.heads import MULTI_LABEL
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization.encoded_texts import Example
from hf_reprlearn.tokenization.text_windows import text_windows

Rows = NDArray[np.float32]

MEAN, MAX, UNIT_MEAN = "mean", "max", "unit_mean"


class Reading(NamedTuple):
    """How a model reads texts. An export saves these fields in its config.

    Attributes:
        has_window: Whether a long text is read in windows. Otherwise it is read at once.
        window_pooling: How the windows' rows become one. See `pool_windows`.
        prompt: What is put before each text, and each window of it.
    """

    has_window: bool = True
    window_pooling: str = MEAN
    prompt: str = ""


class Encoded(NamedTuple):
    """Each example's tokens, whether it was cut, and a function from examples' indices to the model's rows."""

    lengths: Sequence[int]
    is_cut: Sequence[bool]
    run: Callable[[list[int]], Rows]


def logit_pooling(problem_type: str | None) -> str:
    """A text has a label of a set if any part has it. Classes, numbers and choices are averaged."""
    return MAX if problem_type == MULTI_LABEL else MEAN


def pool_windows(rows: Rows, owners: ArrayLike, tokens: ArrayLike, pooling: str) -> Rows:
    """Map `(windows, size)` rows to `(examples, size)`, in the order of the `owners`, which number the examples.

    "mean" weights each window by its tokens, and "unit_mean" scales that to length 1. "max" is by column.
    """
    order = np.argsort(owners, kind="stable")
    starts = np.unique(np.asarray(owners)[order], return_index=True)[1]
    if pooling == MAX:
        return np.maximum.reduceat(rows[order], starts)
    weights = np.asarray(tokens, np.float64)[order, None]
    means = (np.add.reduceat(rows[order] * weights, starts) / np.add.reduceat(weights, starts)).astype(np.float32)
    return unit_rows(means) if pooling == UNIT_MEAN else means


def unit_rows(vectors: Rows) -> Rows:
    """Scale vectors, along the last axis, to length 1. Zeros stay zeros."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.finfo(np.float32).tiny)


class WholeTextRunner(ABC):
    """Runs a model on examples in batches of similar length, and keeps their order."""

    tokenizer: Any
    reading: Reading

    @abstractmethod
    def count(self, examples: list[Example]) -> list[int]:
        """Count each example's tokens."""

    @abstractmethod
    def encode(self, examples: Sequence[Example], truncate: bool) -> Encoded:
        """Encode examples, and with `truncate` cut them to the tokenizer's window."""

    def read(self, examples: Sequence[Example], truncation: bool = False) -> tuple[Rows, NDArray[np.bool_]]:
        """Return a row for each example, and which of them were cut, as happens only with `truncation`.

        All examples must be of one kind, and have equally many choices.
        """
        has_window, pooling, prompt = self.reading
        prompted = [{**example, "text": prompt + example["text"]} for example in examples] if prompt else examples
        encoded, slots = self.encode(prompted, truncation or has_window), BATCH_TOKENS
        slots //= len(examples[0].get("choices", [0]))
        is_long = np.array(encoded.is_cut, dtype=bool)
        if truncation or not is_long.any():
            return _run(encoded, range(len(examples)), slots), is_long
        window = self.tokenizer.model_max_length
        found = [
            (index, each)
            for index in np.flatnonzero(is_long).tolist()
            for each in text_windows(examples[index], self.count, window, prompt)
        ]
        parts = _run(self.encode([each.example for _, each in found], True), range(len(found)), slots)
        rows = np.empty((len(examples), parts.shape[1]), np.float32)
        rows[is_long] = pool_windows(parts, [index for index, _ in found], [each.tokens for _, each in found], pooling)
        if not is_long.all():
            rows[~is_long] = _run(encoded, np.flatnonzero(~is_long).tolist(), slots)
        return rows, np.zeros_like(is_long)


def _run(encoded: Encoded, indices: Sequence[int], slots: int) -> Rows:
    batches = list(batches_by_length([max(encoded.lengths[index], 1) for index in indices], slots))
    rows = np.concatenate([encoded.run([indices[at] for at in batch]) for batch in batches])
    return rows[np.argsort(np.concatenate(batches))]
