"""One vector for a text, from those of its tokens."""

import torch
from torch import Tensor, nn

from hf_reprlearn.ops.masking import masked_softmax

POOLINGS = ("max", "mean", "first", "last", "attention", "concat")


class Pooling(nn.Module):
    """Padding never counts, and a text without tokens gives zeros.

    - "max": each feature's highest value (Conneau et al. 2017).
    - "mean": the average (Iyyer et al. 2015).
    - "first": the first token's vector, which for BERT is that of [CLS].
    - "last": the final state. If `bidirectional`, the second half of the features ends at the first token.
    - "attention": an average weighted by softmax(u · tanh(W h + b)) (Yang et al. 2016, eq. 5 to 7).
    - "concat": the last, the maximum and the mean, which is three times as wide (Howard & Ruder 2018, eq. 4).
    """

    def __init__(self, kind: str, hidden_size: int, bidirectional: bool = False) -> None:
        super().__init__()
        if kind not in POOLINGS:
            raise ValueError(f"pooling={kind!r} is unknown; choose from {', '.join(POOLINGS)}.")
        self.kind = kind
        self.bidirectional = bidirectional
        self.output_size = hidden_size * (3 if kind == "concat" else 1)
        if kind == "concat":
            self.parts = nn.ModuleList(Pooling(part, hidden_size, bidirectional) for part in ("last", "max", "mean"))
        if kind == "attention":
            self.score = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.Tanh(), nn.Linear(hidden_size, 1, False))

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """Map `(batch, length, hidden_size)` to `(batch, output_size)`."""
        if self.kind == "concat":
            return torch.cat([part(vectors, mask) for part in self.parts], dim=1)
        if self.kind == "max":
            highest = vectors.masked_fill(~mask[..., None], torch.finfo(vectors.dtype).min).max(1).values
            return highest * mask.any(1, keepdim=True)
        place = mask.cumsum(1)
        if self.kind == "attention":
            return _weighted(vectors, masked_softmax(self.score(vectors).squeeze(-1), mask))
        if self.kind == "mean":
            return _weighted(vectors, mask / place[:, -1:].clamp(min=1))
        first, last = _weighted(vectors, mask & (place == 1)), _weighted(vectors, mask & (place == place[:, -1:]))
        if self.kind == "first":
            return first
        half = vectors.size(2) // 2
        return torch.cat([last[:, :half], first[:, half:]], dim=1) if self.bidirectional else last


def _weighted(vectors: Tensor, weights: Tensor) -> Tensor:
    return (weights[:, None].to(vectors.dtype) @ vectors).squeeze(1)
