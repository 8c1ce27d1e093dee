"""Dividing the training data into the folds of a cross-validation."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.errors import UserError

NO_FOLD = -1
"""The fold of an example that is always trained on, and never scored."""


class Groups(NamedTuple):
    """Two numbers for each example. Those of one `group` share a fold, and a `stratum` is spread over them all."""

    group: NDArray[np.int64]
    stratum: NDArray[np.int64] | None = None


def document_groups(examples: Any, fold_size: int) -> Groups:
    """Group the runs of one `document_id`, or without that column nothing. A document too long for a fold is cut."""
    if not isinstance(examples, Dataset) or "document_id" not in examples.column_names:
        return Groups(np.arange(len(examples)))
    sizes: list[int] = []
    for _, rows in groupby(iter_column(examples, "document_id")):
        length = sum(1 for _ in rows)
        sizes += map(len, np.array_split(range(length), max(round(length / fold_size), 1)))
    return Groups(np.repeat(np.arange(len(sizes)), sizes))


def assign_folds(groups: Groups, is_new: NDArray[np.bool_], count: int, seed: int, source: str) -> NDArray[np.int64]:
    """Return each example's fold, from 0 to `count` - 1, or `NO_FOLD`.

    The largest groups come first. Each goes to the fold with the fewest examples of its stratum, and among those to
    the smallest. So single examples give folds whose sizes, and whose counts of any stratum, differ by one at most.

    Args:
        groups: What belongs together. A group's stratum is that of its first example.
        is_new: False for the examples that the starting model has learnt. Their groups get no fold.
        count: The number of folds.
        seed: Decides the order among groups of one size.
        source: What messages call the data.
    """
    _, first, group, sizes = np.unique(groups.group, return_index=True, return_inverse=True, return_counts=True)
    strata = np.zeros(len(sizes), np.int64) if groups.stratum is None else groups.stratum[first]
    order = np.random.default_rng(seed % 2**32).permutation(np.setdiff1d(np.arange(len(sizes)), group[~is_new]))
    if len(order) < count:
        unseen = "" if is_new.all() else " that the starting model has not learnt"
        raise UserError(
            f"--cross_validation {count} needs as many different examples or documents{unseen}, and {source} has "
            f"{len(order)}. Add some, or ask for fewer folds."
        )
    folds, totals = np.full(len(sizes), NO_FOLD), np.zeros(count, np.int64)
    taken = np.zeros((strata.max() + 1, count), np.int64)
    for each in order[np.lexsort((strata[order], -sizes[order]))]:
        folds[each] = fold = np.lexsort((totals, taken[strata[each]]))[0]
        totals[fold] += sizes[each]
        taken[strata[each], fold] += sizes[each]
    return folds[group]
