"""MUC, B-cubed and CEAF, as the CoNLL-2012 scorer computes them (Pradhan et al. 2014)."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hf_reprlearn.errors import UserError

Clusters = Sequence[Collection[Hashable]]
_Shared = Counter[tuple[int, int]]


def score_clusters(predictions: Iterable[Clusters], references: Iterable[Clusters]) -> dict[str, Any]:
    """Score each document's clusters of mentions. Counts are summed over documents, and scores are from 0 to 1.

    `muc`, `b_cubed`, `ceaf_e` and `mentions` each have a precision, a recall and an F1. `f1` is the mean of the first
    three, which is the CoNLL score. Singletons count if they are given.
    """
    totals = {name: np.zeros(4) for name in ("muc", "b_cubed", "ceaf_e", "mentions")}
    for found, expected in zip(predictions, references, strict=True):
        sizes, owners = ([len(each) for each in found], [len(each) for each in expected]), _owners(expected)
        shared = Counter((own, owners[mention]) for mention, own in _owners(found).items() if mention in owners)
        links, matched, aligned = shared.total() - len(shared), shared.total(), _best_alignment(shared, *sizes)
        for side, own in enumerate(sizes):  # precision's numerator and denominator, and then recall's
            overlap = sum(count**2 / own[pair[side]] for pair, count in shared.items())
            parts = ((links, sum(own) - len(own)), (overlap, sum(own)), (aligned, len(own)), (matched, sum(own)))
            for total, part in zip(totals.values(), parts, strict=True):
                total[2 * side : 2 * side + 2] += part
    scores = {name: _precision_recall_f1(*total.tolist()) for name, total in totals.items()}
    mean = fmean(scores[name]["f1"] for name in ("muc", "b_cubed", "ceaf_e"))
    return {"f1": mean, "mention_f1": scores["mentions"]["f1"]} | scores


def _owners(clusters: Clusters) -> dict[Hashable, int]:
    owners = {mention: number for number, cluster in enumerate(clusters) for mention in cluster}
    if len(owners) != sum(map(len, clusters)) or not all(map(len, clusters)):
        raise UserError("A document has an empty cluster, or lists a mention twice. Give each mention one cluster.")
    return owners


def _best_alignment(shared: _Shared, found: list[int], expected: list[int]) -> float:
    """The largest sum of Dice coefficients over a one-to-one pairing of clusters (Luo 2005, φ4).

    Clusters that share nothing cannot compete, so each group of those that do is solved alone.
    """
    if not shared:
        return 0.0
    rows, columns = np.array(list(shared)).T
    dice = 2 * np.array(list(shared.values())) / (np.array(found)[rows] + np.array(expected)[columns])
    graph = coo_array((dice, (rows, len(found) + columns)), shape=(len(found) + len(expected),) * 2)
    groups, total = connected_components(graph, directed=False)[1][rows], 0.0
    order = groups.argsort()
    for pairs in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        places = tuple(np.unique(each[pairs], return_inverse=True)[1] for each in (rows, columns))
        table = coo_array((dice[pairs], places)).toarray()
        total += table[linear_sum_assignment(table, maximize=True)].sum()
    return float(total)


def _precision_recall_f1(right: float, found: float, recalled: float, expected: float) -> dict[str, float]:
    precision, recall = right / found if found else 0.0, recalled / expected if expected else 0.0
    return {"precision": precision, "recall": recall, "f1": 2 * precision * recall / (precision + recall or 1)}
