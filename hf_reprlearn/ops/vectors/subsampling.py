"""Dropping frequent words at random (Mikolov et al. 2013b, section 2.3)."""

import torch
from torch import Tensor


def keep_probabilities(counts: Tensor, threshold: float) -> Tensor:
    """Return the chance that each word is kept. A `threshold` t of 0 keeps all.

    For a word with a share f of the corpus, equation 5 has sqrt(t / f). The released program adds t / f, and so do
    gensim and fastText.
    """
    if not threshold:
        return torch.ones_like(counts, dtype=torch.float32)
    ratio = threshold * counts.sum().float() / counts.clamp(min=1)
    return (ratio.sqrt() + ratio).clamp(max=1)
