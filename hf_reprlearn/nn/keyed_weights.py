"""Weights that are found by a feature's key, so that a feature which never occurs takes no room."""

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.embedding import ZeroEmbedding
from hf_reprlearn.ops.ragged import sum_sparse_rows


class SortedKeys(nn.Module):
    """A list of `keys` in ascending order, in which a key may repeat."""

    keys: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(count, dtype=torch.int64))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.keys)

    def forward(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Return the first place of each key, and how many places it has. A key that is not listed has 0 and 0."""
        first = torch.searchsorted(self.keys, keys)
        counts = torch.searchsorted(self.keys, keys, right=True) - first
        return first * (counts > 0), counts


class SparseWeights(nn.Module):
    """The weights of `count` pairs of a feature and a label. `index` has their keys, and `labels` their labels."""

    labels: Tensor

    def __init__(self, count: int, num_labels: int) -> None:
        super().__init__()
        self.num_labels = num_labels
        self.index = SortedKeys(count)
        self.weights = ZeroEmbedding(count, 1)
        self.register_buffer("labels", torch.zeros(count, dtype=torch.int32))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.labels)

    def forward(self, keys: Tensor) -> Tensor:
        """Map `(..., features)` keys to the sums of their weights, `(..., labels)`."""
        first, counts = self.index(keys)
        return sum_sparse_rows(first, counts, self.labels, self.weights.weight.flatten(), self.num_labels)
