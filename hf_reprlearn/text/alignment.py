"""From attention between subwords to an alignment of words."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Offsets = Sequence[tuple[int, int]]


def word_alignment(
    source: str, target: str, source_offsets: Offsets, target_offsets: Offsets, attention: NDArray[np.float32]
) -> dict[str, Any]:
    """Pool `(target tokens, source tokens)` weights: summed over a source word, and averaged over a target word.

    Words lie between white space. A token that ends at offset 0 or before, as a special one does, is left out, and each
    row of `weights` is scaled to sum to 1 without it. `pairs` joins each target word to its heaviest source word, and
    `pharaoh` has the same pairs as "source-target" numbers from 0.
    """
    (source_words, in_source), (target_words, in_target) = (
        _membership(*side) for side in ((source, source_offsets), (target, target_offsets))
    )
    weights = in_target @ attention @ in_source.T  # (target words, source words)
    totals = weights.sum(1, keepdims=True)
    links = [(int(row.argmax()), place) for place, row in enumerate(weights) if row.any()]
    return {
        "source_words": source_words,
        "target_words": target_words,
        "weights": (weights / np.where(totals > 0, totals, 1)).round(4).tolist(),
        "pairs": [[source_words[i], target_words[j]] for i, j in links],
        "pharaoh": " ".join(f"{i}-{j}" for i, j in links),
    }


def _membership(text: str, offsets: Offsets) -> tuple[list[str], NDArray[np.float64]]:
    """Return the words that have tokens, and which tokens are whose. A token of white space goes with the next word."""
    words, ends = list(re.finditer(r"\S+", text)), np.array([end for _, end in offsets], dtype=int)
    owners = np.where(ends > 0, np.searchsorted([word.end() for word in words], ends), -1)
    words = words[: owners.max(initial=-1) + 1]
    return [word[0] for word in words], (owners == np.arange(len(words))[:, None]).astype(float)
