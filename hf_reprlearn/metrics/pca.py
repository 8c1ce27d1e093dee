"""Principal component analysis, which is the best linear autoencoder (Baldi & Hornik 1989)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_MOST_WORK = 2**33  # multiplications; beyond them, every so many examples are taken


class PcaBaseline(NamedTuple):
    """The `mean` of some examples, and their `(size, features)` principal axes."""

    mean: NDArray[Any]
    axes: NDArray[Any]

    @classmethod
    def fit(cls, scale: Callable[[NDArray[Any]], NDArray[Any]], examples: NDArray[Any], size: int) -> Self:
        width = examples.shape[1]
        most = max(_MOST_WORK // width**2, math.isqrt(_MOST_WORK // width), 2 * size)
        rows = scale(examples[:: math.ceil(len(examples) / most)])
        return cls(mean := rows.mean(0, dtype=np.float64), np.linalg.svd(rows - mean, full_matrices=False)[2][:size])

    def errors(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The mean squared error of each row's projection."""
        centered = rows - self.mean
        return np.square(centered - centered @ self.axes.T @ self.axes).mean(1)
