"""How sure a score is. Each works on `(examples, counts)` and on a score that is a function of their column sums."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]
Score = Callable[[Counts], Counts]
"""Maps `(..., counts)` sums to `(...)` scores, of which higher is better."""

DRAWS = 2000
_CELLS_AT_ONCE = 2_000_000


def share(sums: Counts) -> Counts:
    """The counts are (right, all)."""
    return sums[..., 0] / np.maximum(sums[..., 1], 1e-9)


def macro_f1(sums: Counts) -> Counts:
    """The counts are each class's right answers, and then its answers plus its references. One class gives plain F1."""
    right, both = np.split(sums, 2, axis=-1)
    return (2 * right / np.maximum(both, 1e-9)).sum(-1) / np.maximum((both > 0).sum(-1), 1)


def pearson(sums: Counts) -> Counts:
    """The counts are (1, x, y, x², y², xy). A constant side gives 0."""
    _, x, y, xx, yy, xy = np.moveaxis(sums / sums[..., :1], -1, 0)
    varies = (xx - x * x > 1e-12 * xx) & (yy - y * y > 1e-12 * yy)
    return varies * (xy - x * y) / np.sqrt(np.where(varies, (xx - x * x) * (yy - y * y), 1))


def bootstrap_interval(counts: Counts, score: Score, draws: int = DRAWS) -> tuple[float, float]:
    """The middle 95% of the scores of samples that are drawn with replacement (Efron 1979)."""
    generator, size = np.random.default_rng(0), len(counts)
    chances = np.full(size, 1 / size)
    scores = [score(generator.multinomial(size, chances, block) @ counts) for block in _blocks(draws, size)]
    low, high = np.quantile(np.concatenate(scores), [0.025, 0.975])
    return float(low), float(high)


def paired_p_value(first: Counts, second: Counts, score: Score, draws: int = DRAWS) -> float:
    """How often two systems differ as much, either way, if their answers are swapped at random (Noreen 1989)."""
    generator, sums = np.random.default_rng(0), (first.sum(0), second.sum(0))
    differences = (first - second)[(first != second).any(1)]
    observed, as_large = abs(score(sums[0]) - score(sums[1])), 0
    for block in _blocks(draws, len(differences)):
        moved = generator.integers(2, size=(block, len(differences))) @ differences
        as_large += int((abs(score(sums[0] - moved) - score(sums[1] + moved)) >= observed - 1e-12).sum())
    return (as_large + 1) / (draws + 1)


def _blocks(draws: int, size: int) -> Iterator[int]:
    step = max(_CELLS_AT_ONCE // max(size, 1), 1)
    return (min(step, draws - start) for start in range(0, draws, step))
