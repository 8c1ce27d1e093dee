"""What calibrating taggers and classifiers shares: the result of a fit, its place in a run, and its words on a card."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from hf_reprlearn.metrics.calibration import Answers, score_answers
from hf_reprlearn.text.heads import CALIBRATION

logger = logging.getLogger(__name__)

FEWEST_ANSWERS = 100
"""With fewer, the share of right answers is not known to within a tenth."""


class Fit(NamedTuple):
    """What `Task.calibrate` returns.

    Attributes:
        fields: The config fields to set.
        obstacle: If no temperature was fitted, why not. It completes a sentence that ends in "because".
    """

    fields: dict[str, Any]
    obstacle: str | None = None


NO_DATA = "there is no validation data with gold labels"
NO_PROBABILITIES = Fit({}, "only taggers, and classifiers of texts into classes, can be calibrated")


def too_few(count: int, what: str) -> str | None:
    """Return the `obstacle` of a fit on so many answers, if there is one."""
    return f"the data gives {count} {what}, and a fit needs {FEWEST_ANSWERS}" if count < FEWEST_ANSWERS else None


def calibrate_run(task: Any, model: Any, tokenizer: Any, splits: Any) -> None:
    """Calibrate a trained model on its run's validation data. A teacher's labels cannot say what is right."""
    is_gold = (splits.description.get("validation") or {}).get("labels") != "teacher"
    fields, obstacle = task.calibrate(model, tokenizer, splits.validation if is_gold else None)
    model.config.update(fields)
    if obstacle not in (None, NO_PROBABILITIES.obstacle):
        logger.info("The scores are not calibrated, because %s.", obstacle)


def calibration_scores(answers: Answers, config: Any) -> dict[str, Any]:
    """Return what `evaluate` reports of a model's scores, with its `temperature` if one was fitted."""
    saved = getattr(config, CALIBRATION, None) or {}
    return score_answers(answers) | {key: saved[key] for key in ("temperature", "threshold") if key in saved}


def calibration_note(metrics: Mapping[str, Mapping[str, Any]], subject: str = "The") -> list[str]:
    """Return a card's paragraph on the calibration of a model that has these scores, or none if they lack it."""
    measured = {split: scores for split, scores in metrics.items() if "calibration_error" in scores}
    if not measured:
        return []
    errors = " and ".join(f"{scores['calibration_error']:.4f} on {split}" for split, scores in measured.items())
    scores = next(iter(measured.values()))
    if "temperature" not in scores:
        fit = "No temperature was fitted, for lack of labelled validation data."
    elif "threshold" in scores:
        fit = f"The temperature, {scores['temperature']:g}, and the thresholds were fitted on the validation data."
    else:
        fit = f"The temperature, {scores['temperature']:g}, was fitted on the validation data."
    return [
        f"{subject} calibration error, or mean gap between a score and the share of right answers, is {errors}. {fit}"
    ]
