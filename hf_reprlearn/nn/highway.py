"""Highway layers."""

import torch
from torch import Tensor, nn


class Highway(nn.Module):
    """Layers of y = t * relu(W x + b) + (1 - t) * x, with a gate t = sigmoid(V x + c) (Srivastava et al. 2015, eq. 3).

    The gate is shifted by -1, which equals the paper's negative initial c: at first most of x is carried.
    """

    def __init__(self, size: int, num_layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(size, 2 * size) for _ in range(num_layers))

    def forward(self, vectors: Tensor) -> Tensor:
        """Take and return `(..., size)`."""
        for layer in self.layers:
            transformed, gate = layer(vectors).to(vectors.dtype).chunk(2, dim=-1)
            vectors = torch.lerp(vectors, transformed.relu(), (gate - 1).sigmoid())
        return vectors
