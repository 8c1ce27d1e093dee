"""Linear models on frozen vectors (Alain & Bengio 2017), and on a single one of their units (Radford et al. 2017)."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from hf_reprlearn.analysis.layers import Vectors
from hf_reprlearn.metrics.classification import score_numbers

Features = Mapping[str, Vectors]
Labels = Mapping[str, NDArray[Any]]
"""The labels of each split: names of classes, or numbers."""

PENALTIES = (1000.0, 100.0, 10.0, 1.0)
_UNITS_TRIED = 5


def are_numbers(labels: Labels) -> bool:
    return labels["train"].dtype.kind == "f"


def score(given: NDArray[Any], gold: NDArray[Any]) -> float:
    """Return Pearson's correlation for numbers, and otherwise the accuracy."""
    return score_numbers(given, gold)["pearson"] if gold.dtype.kind == "f" else float(np.mean(given == gold))


def baseline(labels: Labels) -> dict[str, Any]:
    """Score always predicting the most frequent training class. In regression, a constant has a correlation of 0."""
    if are_numbers(labels):
        return {split: 0.0 for split in labels if split != "train"}
    classes, counts = np.unique(labels["train"], return_counts=True)
    label = str(classes[counts.argmax()])
    return {"label": label} | {
        split: float(np.mean(gold == label)) for split, gold in labels.items() if split != "train"
    }


def fit_probe(features: Features, labels: Labels, penalties: Sequence[float] = PENALTIES) -> dict[str, float]:
    """Score every split with logistic or ridge regression on standardised features.

    The L2 penalty, against the summed loss, is lowered until the validation score falls.
    """
    scaler, best = StandardScaler().fit(features["train"]), dict[str, float]()
    scaled = {split: scaler.transform(vectors) for split, vectors in features.items()}
    model = Ridge() if are_numbers(labels) else LogisticRegression(warm_start=True, tol=1e-3, max_iter=200)
    for penalty in penalties:
        model.set_params(**{"alpha": 10 * penalty} if are_numbers(labels) else {"C": 1 / penalty})
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(scaled["train"], labels["train"])
        scores = {split: score(model.predict(scaled[split]), gold) for split, gold in labels.items()}
        if best and scores["validation"] < best["validation"]:
            break
        if not best or scores["validation"] > best["validation"]:
            best = scores | {"penalty": penalty}
    return best


def best_unit(features: Features, labels: Labels) -> dict[str, Any]:
    """Of the units with the highest F statistic, return the one whose own probe fits the training data best."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # of constant units
        strengths = (f_regression if are_numbers(labels) else f_classif)(features["train"], labels["train"])[0]
    tried = []
    for unit in np.argsort(-np.nan_to_num(strengths), kind="stable")[:_UNITS_TRIED].tolist():
        scores = fit_probe({split: vectors[:, [unit]] for split, vectors in features.items()}, labels, PENALTIES[-1:])
        tried.append({"unit": unit} | {split: scores[split] for split in labels})
    return max(tried, key=lambda each: each["train"])
