"""Vectors that tell a Transformer where a token stands (Vaswani et al. 2017, section 3.5)."""

import torch
from torch import Tensor, nn

from hf_reprlearn.errors import UserError

POSITIONS = ("sinusoidal", "learned")


class SinusoidalPositions(nn.Module):
    """PE(position, 2i) = sin(position / 10000^(2i / size)), and PE(position, 2i + 1) is the cosine. Any length goes."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, positions: Tensor) -> Tensor:
        """Map positions of any shape to `(..., size)`."""
        rates = 10000 ** (-torch.arange(0, self.size, 2, device=positions.device) / self.size)
        angles = positions[..., None] * rates
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)[..., : self.size]


class LearnedPositions(nn.Embedding):
    """A trained vector for each position (Gehring et al. 2017)."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.5**0.5)  # that of the sinusoids

    def check(self, positions: Tensor) -> None:
        """Refuse positions that have no vector. This reads their values, so an accelerator has to catch up first."""
        if positions.numel() and (length := int(positions.max()) + 1) > self.num_embeddings:
            raise UserError(f"A text has {length} tokens, but the model has {self.num_embeddings} positions. Cut it.")
