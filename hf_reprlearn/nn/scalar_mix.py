"""A task's own mix of a frozen model's layers."""

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.dropout import FastDropout


class ScalarMix(nn.Module):
    """gamma * sum_j softmax(w)[j] * h[j], and then dropout (Peters et al. 2018, eq. 1 and section 3.3)."""

    def __init__(self, num_layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.empty(num_layers))
        self.gamma = nn.Parameter(torch.empty(1))
        self.dropout = FastDropout(dropout)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weights)
        nn.init.ones_(self.gamma)

    def forward(self, layers: Tensor) -> Tensor:
        """Map `(words, layers, hidden)` to `(words, hidden)`."""
        shares = self.gamma * self.weights.softmax(0)
        return self.dropout((shares.expand(len(layers), 1, -1) @ layers.to(shares.dtype)).squeeze(1))
