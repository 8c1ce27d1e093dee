"""How well scores say whether answers are right, and the temperature and the thresholds that suit labelled data."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BINS = 15
REPORTED_THRESHOLDS = (0.5, 0.8, 0.9, 0.99)

_POWERS = -math.log(20), math.log(20)  # the range of a temperature's logarithm
_SUREST = 1e-6  # how near to 0 or 1 a score in float32 can be trusted
_CANDIDATES = np.arange(100) / 100


class Answers(NamedTuple):
    """The score of each of a model's answers, and whether that answer is right. Both are `(answers,)`."""

    scores: NDArray[Any]
    is_right: NDArray[np.bool_]


def calibration_error(answers: Answers) -> float:
    """Return the expected calibration error (Naeini et al. 2015), over `BINS` bins of scores of equal width:

    error = sum_b |sum of the scores in b - number of right answers in b| / number of answers
    """
    bins = np.minimum((answers.scores * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, answers.scores - answers.is_right)).sum() / len(bins))


def score_answers(answers: Answers) -> dict[str, Any]:
    """Return the `calibration_error`, and `by_threshold` the share of answers that are `kept`, and their `precision`.

    Without any answer, there is neither. The error is rounded, so that backends which differ by rounding agree on it.
    """
    if not len(answers.scores):
        return {}
    over = {str(threshold): answers.is_right[answers.scores > threshold] for threshold in REPORTED_THRESHOLDS}
    by_threshold = {
        name: {"kept": len(kept) / len(answers.scores), "precision": int(kept.sum()) / max(len(kept), 1)}
        for name, kept in over.items()
    }
    return {"calibration_error": round(calibration_error(answers), 4), "by_threshold": by_threshold}


def fit_temperature(answers_at: Callable[[float], Answers]) -> float:
    """Return the temperature at which the scores best predict which answers are right, by their log loss.

    Guo et al. 2017 minimise the loss of the gold labels. Here it is that of the scores which a user sees, so that spans
    and classes are treated alike.
    """
    from scipy.optimize import minimize_scalar  # it is slow to import

    found = minimize_scalar(
        lambda power: _log_loss(answers_at(math.exp(power))), bounds=_POWERS, method="bounded", options={"xatol": 1e-3}
    )
    return round(math.exp(found.x), 3)


def fit_temperature_and_bias(answers_at: Callable[[float, float], Answers]) -> tuple[float, float]:
    """Also fit a number to add to the logits of decisions between yes and no, as Platt 1999 does."""
    from scipy.optimize import minimize

    found = minimize(
        lambda point: _log_loss(answers_at(math.exp(point[0]), float(point[1]))),
        (0, 0),
        method="Nelder-Mead",
        bounds=(_POWERS, (None, None)),
        options={"xatol": 1e-2, "initial_simplex": ((0, 0), (0.5, 0), (0, 1))},
    )
    return round(math.exp(found.x[0]), 3), round(float(found.x[1]), 3)


def _log_loss(answers: Answers) -> float:
    """The targets are Platt's, (right + 1) / (right + 2) and 1 / (wrong + 2), so that no data makes a score certain."""
    scores, right = np.clip(answers.scores.astype(np.float64), _SUREST, 1 - _SUREST), int(answers.is_right.sum())
    targets = np.where(answers.is_right, (right + 1) / (right + 2), 1 / (len(scores) - right + 2))
    return -float(np.mean(targets * np.log(scores) + (1 - targets) * np.log1p(-scores)))


def threshold_for_f1(answers: Answers, others: tuple[int, int] = (0, 0)) -> float:
    """Return the hundredth above which answers give the best F1. Of equally good ones, that nearest to one half.

    `others` counts what the F1 covers beside them: the answers that are given and right, and the given plus the gold.
    """
    right, wrong = (_count_over(answers.scores[which]) for which in (answers.is_right, ~answers.is_right))
    f1 = 2 * (right + others[0]) / np.maximum(right + wrong + answers.is_right.sum() + others[1], 1)
    best = _CANDIDATES[f1 == f1.max()]
    return float(best[np.abs(best - 0.5).argmin()])


def threshold_for_abstaining(in_scope: Answers, out_of_scope: NDArray[Any]) -> float:
    """Return the lowest hundredth with the best sum of the accuracy in scope and the recall out of scope.

    The two count alike, because how many texts out of scope were collected says little of how often such texts come.

    Args:
        in_scope: The best class of each text that has one.
        out_of_scope: The score of the best class of each text that has none.
    """
    right, missed = _count_over(in_scope.scores[in_scope.is_right]), _count_over(out_of_scope)
    return float(_CANDIDATES[(right * len(out_of_scope) - missed * len(in_scope.scores)).argmax()])


def _count_over(scores: NDArray[Any]) -> NDArray[np.int64]:
    """Count the scores above each of `_CANDIDATES`."""
    return len(scores) - np.sort(scores).searchsorted(_CANDIDATES, "right")
