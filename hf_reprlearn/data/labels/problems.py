"""The problem types of labelled texts, such as single-label classification and regression."""

from typing import NamedTuple

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.text.heads import MULTI_LABEL, REGRESSION, SINGLE_LABEL

MULTIPLE_CHOICE = "multiple_choice"
PAIRS = "pairs"

NLI_LABELS = ("entailment", "neutral", "contradiction")

_SHORT_NAMES = {
    "single_label": SINGLE_LABEL,
    "multi_label": MULTI_LABEL,
    "regression": REGRESSION,
    "multiple_choice": MULTIPLE_CHOICE,
    "pairs": PAIRS,
}


class Problem(NamedTuple):
    """What is to be predicted. `labels` are the class names in id order, or empty for a type without classes."""

    type: str
    labels: list[str]
    is_pair: bool


def long_name(problem_type: str | None) -> str | None:
    """Spell a problem type as transformers' configs do."""
    if problem_type is None:
        return None
    name = problem_type.lower().replace("-", "_")
    if name not in _SHORT_NAMES and name not in _SHORT_NAMES.values():
        raise UserError(
            f"--problem_type {problem_type} is not one of {', '.join(_SHORT_NAMES)}."
            f"{suggestion(name.removesuffix('_classification'), _SHORT_NAMES)}"
        )
    return _SHORT_NAMES.get(name, name)
