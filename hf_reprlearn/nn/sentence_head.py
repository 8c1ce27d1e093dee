"""The modules of sentence-transformers that turn token vectors into a text's vector. Weights have its names."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.pooling import Pooling

SHARED_MODES = {"cls": "first", "max": "max", "mean": "mean", "lasttoken": "last"}
"""The pooling modes that `Pooling` has too, with its names for them."""


class Dense(nn.Module):
    """activation(W x + b), plus x if `residual`, which is projected if the sizes differ."""

    def __init__(self, in_features: int, out_features: int, bias: bool, activation: nn.Module, residual: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features, bias)
        self.activation_function = activation
        self.residual: nn.Module | None = None
        if residual:
            self.residual = (
                nn.Identity() if in_features == out_features else nn.Linear(in_features, out_features, False)
            )

    def forward(self, vectors: Tensor) -> Tensor:
        output = self.activation_function(self.linear(vectors))
        return output if self.residual is None else output + self.residual(vectors)


class Normalize(nn.Module):
    """Scales each vector to length 1."""

    def forward(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors, dim=-1)


class SentenceHead(nn.Module):
    """Joins several poolings, and passes them through `layers`.

    Args:
        modes: Those of `SHARED_MODES`, "mean_sqrt_len_tokens", which divides the sum by the root of the length, and
            "weightedmean", in which a token counts by its position (Muennighoff 2022).
        layers: What follows the pooling.
        output_size: How many of the last layer's numbers are kept.
    """

    def __init__(self, modes: Sequence[str], layers: Sequence[nn.Module], output_size: int) -> None:
        super().__init__()
        self.modes, self.output_size = list(modes), output_size
        self.poolings = nn.ModuleList(Pooling(SHARED_MODES.get(mode, "mean"), 0) for mode in modes)
        self.layers = nn.Sequential(*layers)

    def forward(self, vectors: Tensor, mask: Tensor, skipped: int = 0) -> Tensor:
        """Map `(batch, length, hidden_size)` to `(batch, output_size)`, without each text's first `skipped` tokens."""
        place = mask.cumsum(1)
        mask, parts = mask & (place > skipped), []
        for mode, pooling in zip(self.modes, self.poolings, strict=True):
            if mode == "weightedmean":
                weights = (place * mask).float()
                part = (vectors * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=1)
            else:
                part = pooling(vectors, mask).float()
            parts.append(part * mask.sum(1, keepdim=True).float().sqrt() if mode == "mean_sqrt_len_tokens" else part)
        return self.layers(torch.cat(parts, dim=1))[:, : self.output_size]
