"""What validation data has decided about the scores of a tagger or a classifier, and how prediction applies it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_probabilities
from hf_reprlearn.text.heads import CALIBRATION, MULTI_LABEL, REGRESSION


@dataclass(frozen=True, kw_only=True)
class ThresholdParameters:
    """Leaving out unsure answers."""

    threshold: float | None = option(
        "Give only the spans or labels whose score is over this. A classifier left without a label abstains."
    )

    def __post_init__(self) -> None:
        require_probabilities(self, "threshold")


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The content of the config field `score_calibration`. A model without that field has the defaults.

    Args:
        temperature: What the logits, and a CRF's transitions, are divided by before they become probabilities.
        bias: What is then added to the logits of a classifier that gives a text several labels.
        whole_spans: Whether a span's score is its own probability. Otherwise it is the mean of those of its tags.
        threshold: The score that a class must exceed. By default 0, or one half if a text may have several.
        label_thresholds: The labels that have a threshold of their own.
    """

    temperature: float = 1.0
    bias: float = 0.0
    whole_spans: bool = False
    threshold: float | None = None
    label_thresholds: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Any) -> Self:
        """Read the field from a model's config, or from the dictionary that an export has in its place."""
        saved = config.get(CALIBRATION) if isinstance(config, Mapping) else getattr(config, CALIBRATION, None)
        try:
            found = cls(**saved or {})
            thresholds = [found.threshold or 0, *found.label_thresholds.values()]
            are_probabilities = all(0 <= each <= 1 for each in thresholds)
            if 0 < found.temperature < math.inf and math.isfinite(found.bias) and are_probabilities:
                return found
        except (TypeError, AttributeError):
            pass
        raise UserError(
            f"The model's config has {CALIBRATION}={saved!r:.100}. It may have only "
            f"{', '.join(each.name for each in fields(cls))}, with a temperature above 0 and thresholds from 0 to 1. "
            "Correct it, or remove it."
        )

    def scores(self, logits: NDArray[Any], problem_type: str) -> NDArray[Any]:
        """Turn a classifier's `(examples, labels)` logits into probabilities. Predicted numbers stay as they are."""
        if problem_type == REGRESSION:
            return logits
        logits = logits / self.temperature
        if problem_type == MULTI_LABEL:
            return sigmoid(logits + self.bias)
        weights = np.exp(logits - logits.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True)

    def thresholds(self, labels: Sequence[str], problem_type: str, given: float | None = None) -> NDArray[np.float64]:
        """Return the score that each label must exceed, `(labels,)`. One that is `given` replaces all of them."""
        if problem_type == REGRESSION or given is not None:
            return np.full(len(labels), -math.inf if problem_type == REGRESSION else given)
        shared = self.threshold if self.threshold is not None else 0.5 if problem_type == MULTI_LABEL else 0.0
        return np.array([self.label_thresholds.get(label, shared) for label in labels], np.float64)


def saved_calibration(config: Any) -> dict[str, Any]:
    """Return a config's `score_calibration` under its name, or nothing if it has none."""
    return {CALIBRATION: saved} if (saved := getattr(config, CALIBRATION, None)) else {}


def sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    """Return 1 / (1 + exp(-logits)), without overflow."""
    return np.exp(-np.logaddexp(0, -logits))
