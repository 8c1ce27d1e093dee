"""Choosing examples in the labels' proportions, for the held-out validation data and for `--max_*_samples`."""

import hashlib
from collections import Counter
from typing import Any

import numpy as np
from datasets import Dataset

from hf_reprlearn.data.arrow import iter_blocks, iter_column, select_rows
from hf_reprlearn.data.folds import Groups
from hf_reprlearn.data.holdout import HeldOut
from hf_reprlearn.data.labels.problems import MULTI_LABEL, REGRESSION

_QUANTILES = 10


def stratified(dataset: Dataset, wanted: int, seed: int, problem_type: str) -> HeldOut:
    """Choose examples to hold out in the labels' proportions. With a `problem_type` bound, this is a `Grouping`.

    Examples with the same text stay on one side, and every class keeps an example on the training side.
    """
    total = len(dataset)
    strata, kinds, classes = _strata(dataset, problem_type, wanted)
    room = _shares(np.bincount(strata), wanted)
    left: Counter[Any] = Counter()
    for kind, count in enumerate(np.bincount(kinds)):
        left.update(dict.fromkeys(classes[kind], int(count)))

    groups = _groups(dataset, wanted)
    rows = np.argsort(groups, kind="stable")
    edges = np.concatenate([[0], np.cumsum(np.bincount(groups))])
    order = np.random.default_rng(seed % 2**32).permutation(len(edges) - 1)
    held, size = np.zeros(total, dtype=bool), 0
    # Where repeated texts do not fit the shares, the second round gives up the proportions to reach half the size.
    for exact, goal in ((True, wanted), (False, (wanted + 1) // 2)):
        for group in order:
            if size >= goal:
                break
            members = rows[edges[group] : edges[group + 1]]
            needs = Counter(strata[members].tolist())
            if held[members[0]] or (exact and any(room[stratum] < count for stratum, count in needs.items())):
                continue
            taken = Counter(name for kind in kinds[members] for name in classes[kind])
            if 2 * len(members) > total or any(left[name] <= count for name, count in taken.items()):
                continue
            np.subtract.at(room, strata[members], 1)
            left.subtract(taken)
            held[members], size = True, size + len(members)
    return HeldOut(held, "stratified")


def stratified_groups(dataset: Dataset, problem_type: str, fold_size: int) -> Groups:
    """Keep equal texts in one fold of a cross-validation, and give each fold the labels' proportions."""
    return Groups(_groups(dataset, fold_size), _strata(dataset, problem_type, fold_size)[0])


def stratified_cut(dataset: Dataset, problem_type: str, limit: int | None) -> Dataset:
    """Keep `limit` rows in their order: the first of each class, and one of every class if there is room."""
    if limit is None or limit >= len(dataset):
        return dataset
    strata = _strata(dataset, problem_type, limit)[0]
    sizes = np.bincount(strata)
    shares = _shares(sizes, limit)
    for stratum in np.argsort(-sizes, kind="stable"):
        if sizes[stratum] and not shares[stratum] and shares.max() > 1:
            shares[shares.argmax()] -= 1
            shares[stratum] = 1
    rows = np.argsort(strata, kind="stable")
    rank = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[strata[rows]]  # each row's position within its stratum
    kept = np.zeros(len(rows), dtype=bool)
    kept[rows] = rank < shares[strata[rows]]
    return select_rows(dataset, kept)


def _strata(dataset: Dataset, problem_type: str, wanted: int) -> tuple[np.ndarray, np.ndarray, list[tuple[Any, ...]]]:
    """Return each row's stratum, each row's index into the distinct sets of classes, and those sets.

    A stratum is a class, the rarest of several, or a quantile of the scores.
    """
    zeros = np.zeros(len(dataset), dtype=np.int64)
    if "label" not in dataset.column_names:
        return zeros, zeros, [()]
    labels = iter_column(dataset, "label")
    if problem_type == REGRESSION:
        scores = np.fromiter(labels, np.float64, len(dataset))
        ranks = np.argsort(np.argsort(scores, kind="stable"))
        return ranks * min(_QUANTILES, wanted) // len(scores), zeros, [()]
    numbers: dict[tuple[Any, ...], int] = {}
    sets = (tuple(label) if problem_type == MULTI_LABEL else (label,) for label in labels)
    kinds = np.fromiter((numbers.setdefault(names, len(numbers)) for names in sets), np.int64, len(dataset))
    counts: Counter[Any] = Counter()
    for names, count in zip(numbers, np.bincount(kinds), strict=True):
        counts.update(dict.fromkeys(names, count))
    rank = {name: position for position, (name, _) in enumerate(counts.most_common(), 1)}
    rarest = np.array([max((rank[name] for name in names), default=0) for names in numbers])
    return rarest[kinds], kinds, list(numbers)


def _shares(sizes: np.ndarray, wanted: int) -> np.ndarray:
    """Divide `wanted` in proportion to `sizes`, by the largest remainders."""
    shares, remainders = np.divmod(sizes * wanted, sizes.sum())
    shares[np.argsort(-remainders, kind="stable")[: wanted - shares.sum()]] += 1
    return shares


def _groups(dataset: Dataset, wanted: int) -> np.ndarray:
    """Number the rows so that equal texts share a number.

    Pairs go by their first text, since one premise comes with several hypotheses. If most rows would then be in groups
    too large to hold out, as when a few fixed questions are asked of many texts, they go by the whole example.
    """
    groups = _numbered(dataset, ["text"])
    inputs = [column for column in dataset.column_names if column != "label"]
    if len(inputs) > 1 and np.median(np.bincount(groups)[groups]) > wanted:
        return _numbered(dataset, inputs)
    return groups


def _numbered(dataset: Dataset, columns: list[str]) -> np.ndarray:
    digests = (
        hashlib.blake2b(repr(values).encode(), digest_size=8).digest()
        for block in iter_blocks(dataset, columns)
        for values in zip(*block.values(), strict=True)
    )
    return np.unique(np.fromiter(digests, "S8", len(dataset)), return_inverse=True)[1]
