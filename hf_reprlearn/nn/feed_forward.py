"""Dense layers over vectors of numbers, and the scaling of those."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.multi_head import XavierLinear

SCALINGS = ("standard", "unit", "none")

_NUMBERS_AT_ONCE = 2**22


class FeatureScaling(nn.Module):
    """(x - center) / scale, which changes nothing until it is fitted. Both are saved with the weights."""

    center: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.center)
        nn.init.ones_(self.scale)

    def fit(self, features: ArrayLike, kind: str) -> None:
        """Fit `(examples, size)` numbers. A feature that never varies is only moved.

        "standard" gives each feature a mean of 0 and a variance of 1. "unit" maps the lowest and the highest of all
        numbers to 0 and 1, which suits pixels.
        """
        rows, center, scale = np.asarray(features), np.array(0.0), np.array(1.0)
        if kind == "standard":
            center, step = rows.mean(0, dtype=np.float64), max(_NUMBERS_AT_ONCE // rows.shape[1], 1)
            squares = sum(np.square(rows[at : at + step] - center).sum(0) for at in range(0, len(rows), step))
            scale = np.sqrt(squares / len(rows)) * (rows.min(0) < rows.max(0))
        elif kind == "unit":
            center, scale = np.array(float(rows.min())), np.array(float(rows.max()) - float(rows.min()))
        self.center.copy_(torch.from_numpy(center).float())
        self.scale.copy_(torch.from_numpy(np.where(scale > 0, scale, 1.0)).float())

    def forward(self, features: Tensor) -> Tensor:
        return (features.float() - self.center) / self.scale

    def undo(self, scaled: Tensor) -> Tensor:
        return scaled.float() * self.scale + self.center


class FeedForward(nn.ModuleList):
    """a[l] = f(W a[l - 1] + b) for each of `sizes` after the first, with dropout behind it."""

    def __init__(self, sizes: Sequence[int], activation: str, dropout: float = 0.0) -> None:
        super().__init__(
            nn.Sequential(XavierLinear(*shape), ACTIVATIONS[activation](), FastDropout(dropout))
            for shape in pairwise(sizes)
        )

    def forward(self, inputs: Tensor) -> list[Tensor]:
        """Return `(..., sizes[0])` inputs, and then each layer's output."""
        states = [inputs]
        for layer in self:
            states.append(layer(states[-1]))
        return states
