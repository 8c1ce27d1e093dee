"""The batches of a feed-forward network, whose input may be corrupted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hf_reprlearn.data.seeded_collator import DrawingCollator
from hf_reprlearn.ops.chain import UNKNOWN_INDEX
from hf_reprlearn.options import option, require_at_least, require_probabilities


@dataclass(kw_only=True)
class FeatureNoise:
    """How scaled features are corrupted (Vincent et al. 2010, section 3.3)."""

    noise_std: float = option("The standard deviation of Gaussian noise on the scaled input.", 0.0)
    mask_probability: float = option("The chance that a scaled feature of the input is set to 0.", 0.0)

    def __post_init__(self) -> None:
        require_at_least(self, noise_std=0)
        require_probabilities(self, "mask_probability")


class NumericCollator(DrawingCollator):
    """Batches vectors of numbers for a classifier or an autoencoder, and can add noise to the input.

    Args:
        scaling: The model's `scaling`, after `fit_scaling`. Noise is drawn in the scaled unit.
        labels: A classifier's classes, in the order of their ids. None makes batches for an autoencoder.
        binarize: First draw each scaled feature as 1 with that probability, and otherwise 0.
        **noise: `noise_std`, the standard deviation of Gaussian noise, and `mask_probability`, the chance that a scaled
            feature is set to 0. Both are 0 by default.
    """

    def __init__(self, scaling: Any, labels: Sequence[str] | None = None, binarize: bool = False, **noise: Any) -> None:
        self.center, self.scale = (each.float().cpu().numpy() for each in (scaling.center, scaling.scale))
        self.ids = None if labels is None else {name: index for index, name in enumerate(labels)}
        self.binarize = binarize
        self.noise = FeatureNoise(**noise)

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has `features`, and for a classifier a `label`, which is a class's name or id. It may have a
                `seed` for its noise.

        Returns:
            `features`, `(batch, num_features)`, and `labels`: the class ids, `(batch,)`, or for an autoencoder the
                features without noise.
        """
        clean = np.stack([np.asarray(row["features"], np.float32).ravel() for row in rows])
        shown = clean.copy()
        if self.binarize or self.noise != FeatureNoise():
            for at, row in enumerate(rows):
                clean[at], shown[at] = self._drawn(clean[at], self.draws(row))
        if self.ids is None:
            return {"features": torch.from_numpy(shown), "labels": torch.from_numpy(clean)}
        labels = [row["label"] for row in rows]
        ids = [self.ids.get(label, UNKNOWN_INDEX) if isinstance(label, str) else int(label) for label in labels]
        return {"features": torch.from_numpy(shown), "labels": torch.tensor(ids)}

    def _drawn(self, clean: NDArray[np.float32], draws: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
        if self.binarize:
            clean = self.center + self.scale * (draws.random(len(clean)) < (clean - self.center) / self.scale)
        shown = clean
        if self.noise.noise_std:
            shown = shown + self.noise.noise_std * self.scale * draws.standard_normal(len(clean), np.float32)
        if self.noise.mask_probability:
            shown = np.where(draws.random(len(clean)) < self.noise.mask_probability, self.center, shown)
        return clean, shown
