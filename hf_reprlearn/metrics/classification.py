"""Scores of classes, of sets of classes, and of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_reprlearn.metrics.tagging import precision_recall_f1

GLUE_SCORES = {
    "cola": ("matthews_correlation",),
    "stsb": ("spearmanr", "pearson"),
    **dict.fromkeys(["mrpc", "qqp"], ("f1", "accuracy")),
    **dict.fromkeys(["sst2", "mnli", "mnli_matched", "mnli_mismatched", "qnli", "rte", "wnli"], ("accuracy",)),
}
"""Each task's official scores. `f1` is that of class 1."""

_MOST_CLASSES_IN_A_MATRIX = 200


def score_classes(predictions: ArrayLike, references: ArrayLike, labels: Sequence[str]) -> dict[str, Any]:
    """Score class indices. `macro_f1` averages over the classes that occur or are predicted.

    Row i and column j of the `confusion_matrix` count the examples of class i that were given class j. The
    `majority_baseline` is the accuracy of always giving the most frequent class of these references.
    """
    predictions, references, size = np.asarray(predictions, int), np.asarray(references, int), len(labels)
    gold, given = (np.bincount(values, minlength=size).astype(float) for values in (references, predictions))
    right, total = np.bincount(references[predictions == references], minlength=size), len(references)
    spread = np.sqrt((total**2 - given @ given) * (total**2 - gold @ gold))
    scores = {
        "accuracy": float(right.sum() / total),
        **_f1_scores(right, given, gold, labels),
        "matthews_correlation": float((right.sum() * total - given @ gold) / spread) if spread else 0.0,
        "majority_baseline": float(gold.max() / total),
    }
    if size <= _MOST_CLASSES_IN_A_MATRIX:
        counts = np.bincount(references * size + predictions, minlength=size**2).reshape(size, size)
        scores |= {"labels": list(labels), "confusion_matrix": counts.tolist()}
    return scores


def score_label_sets(predictions: ArrayLike, references: ArrayLike, labels: Sequence[str]) -> dict[str, Any]:
    """Score `(examples, labels)` zeros and ones. `f1` is the micro average, and `accuracy` counts whole sets."""
    predictions, references = np.asarray(predictions, bool), np.asarray(references, bool)
    right, given, gold = ((predictions & references).sum(0), predictions.sum(0), references.sum(0))
    return {
        "f1": float(2 * right.sum() / max(given.sum() + gold.sum(), 1)),
        "accuracy": float((predictions == references).all(1).mean()),
        **_f1_scores(right, given, gold, labels),
    }


def score_numbers(predictions: ArrayLike, references: ArrayLike) -> dict[str, Any]:
    """Correlations, which are 0 if either side is constant, and the mean squared error."""
    from scipy import stats  # it takes half a second

    predictions, references = np.asarray(predictions, float), np.asarray(references, float)
    varies = np.ptp(predictions) > 0 and np.ptp(references) > 0
    return {
        "spearmanr": float(stats.spearmanr(predictions, references).statistic) if varies else 0.0,
        "pearson": float(stats.pearsonr(predictions, references).statistic) if varies else 0.0,
        "mse": float(np.square(predictions - references).mean()),
    }


def _f1_scores(right: NDArray[Any], given: NDArray[Any], gold: NDArray[Any], labels: Sequence[str]) -> dict[str, Any]:
    counts = np.stack([right, given, gold], axis=1).astype(int).tolist()
    per_class = {
        label: precision_recall_f1(correct, found, expected) | {"number": expected}
        for label, (correct, found, expected) in zip(labels, counts, strict=True)
        if found + expected
    }
    return {"macro_f1": sum(row["f1"] for row in per_class.values()) / max(len(per_class), 1), "per_class": per_class}
