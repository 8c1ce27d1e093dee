"""The base of collators that draw random numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


class DrawingCollator:
    """A collator that adds noise. A recipe gives each of its rows a `seed`, so that a resumed run draws the same."""

    @staticmethod
    def draws(row: Mapping[str, Any]) -> np.random.Generator:
        """Return a row's generator. Without a `seed` it is seeded from torch, whose state differs between workers."""
        return np.random.default_rng(row["seed"] if "seed" in row else int(torch.randint(2**62, ())))
