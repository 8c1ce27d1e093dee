"""Choosing which weights a bag of words has.

A feature is known by its key, and a pair of a feature and a label by its code, `key * num_labels + label`.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Tally:
    """Counts integers that come in many parts, in memory that follows the number of distinct ones."""

    def __init__(self) -> None:
        self._values = self._counts = torch.zeros(0, dtype=torch.int64)
        self._pending: list[Tensor] = []
        self._num_pending = 0

    def add(self, values: Tensor) -> None:
        self._pending.append(values)
        self._num_pending += len(values)
        if self._num_pending > len(self._values):
            self.totals()

    def totals(self) -> tuple[Tensor, Tensor]:
        """Return the distinct values in ascending order, and the count of each."""
        counts = torch.cat([self._counts, self._counts.new_ones(self._num_pending)])
        self._values, places = torch.cat([self._values, *self._pending]).unique(return_inverse=True)
        self._counts = torch.zeros_like(self._values).index_add(0, places, counts)
        self._pending, self._num_pending = [], 0
        return self._values, self._counts


class Layout(NamedTuple):
    """The keys of the features that have a weight for every label, and the codes of the other weights. Both ascend."""

    full_keys: Tensor
    sparse_codes: Tensor


def choose_layout(keys: Tensor, counts: Tensor, codes: Tensor, num_labels: int, max_full_weights: int) -> Layout:
    """Give each of some pairs a weight, and the most frequent features one for every label.

    A feature that needs half of the labels gets them all in any case, since that takes less room than listing them.

    Args:
        keys: The features, distinct and ascending.
        counts: How often each occurs.
        codes: The pairs that need a weight, distinct and ascending. Their features are among `keys`.
        num_labels: The number of labels.
        max_full_weights: How many weights the full rows may take. There is always one such row.
    """
    if not len(keys):
        return Layout(keys.new_zeros(1), codes)
    owners = torch.searchsorted(keys, codes // num_labels)
    is_full = 2 * owners.bincount(minlength=len(keys)) >= num_labels
    room = max(max_full_weights // num_labels, 1) - int(is_full.sum())
    by_count = counts.argsort(descending=True, stable=True)
    is_full[by_count[~is_full[by_count]][: max(room, 0)]] = True
    return Layout(keys[is_full], codes[~is_full[owners]])
