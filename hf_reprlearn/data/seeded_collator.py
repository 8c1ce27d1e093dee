"""Randomness in collators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


class DrawingCollator:
    """A collator that corrupts its rows. A recipe gives each row a `seed`, so that a resumed run draws the same."""

    @staticmethod
    def draws(row: Mapping[str, Any]) -> np.random.Generator:
        """Without a seed, follow torch's, which `Trainer` sets and which differs between a loader's workers."""
        return np.random.default_rng(row["seed"] if "seed" in row else int(torch.randint(2**62, ())))
