"""What every implementation of the chain takes and returns."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

IGNORE_INDEX = -100
"""The tag of a position that is not part of the chain."""

UNKNOWN_INDEX = -1
"""The tag of a position that is part of the chain but has no label, so that every tag is summed over."""


class Scores(NamedTuple):
    """The log-potentials of a chain. A score of -inf rules a choice out.

    Attributes:
        emissions: (batch, length, tags), or (length, tags) in the reference.
        transitions: (tags, tags), indexed (from, to).
        start: (tags,), added for the first tag.
        end: (tags,), added for the last tag.
    """

    emissions: Tensor
    transitions: Tensor
    start: Tensor
    end: Tensor


class Differentiable(NamedTuple):
    """An answer that has a gradient.

    Attributes:
        value: The answer, outside any graph.
        backward: Maps a gradient of `value` to those of the scores.
    """

    value: Tensor
    backward: Callable[[Tensor], Scores]


class NBest(NamedTuple):
    """The most probable paths, best first.

    Attributes:
        paths: (batch, n, length), -100 at masked positions and throughout a path that does not exist.
        log_probabilities: (batch, n), -inf for a path that does not exist.
    """

    paths: Tensor
    log_probabilities: Tensor
