"""The heads of a multi-task model as its config lists them, and where each one's labels stand in a batch."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

TAGGING, CLASSIFICATION = KINDS = ("token-classification", "text-classification")
SINGLE_LABEL, MULTI_LABEL, REGRESSION = "single_label_classification", "multi_label_classification", "regression"
CALIBRATION = "score_calibration"
"""The config field, of a head or of a whole model, that `runtime.calibration` reads."""

Head = Mapping[str, Any]
"""It has a `name`, a `task` of `KINDS`, `labels`, perhaps a `weight`, and any config fields of its own."""


def problem_type(head: Head) -> str:
    """That of a classifier, which without one is inferred as the stock heads do."""
    return head.get("problem_type") or (REGRESSION if len(head["labels"]) == 1 else SINGLE_LABEL)


def label_columns(heads: Sequence[Head]) -> list[slice]:
    """Give each head one column, or one for each label if a text may have several."""
    widths = [len(head["labels"]) if head.get("problem_type") == MULTI_LABEL else 1 for head in heads]
    return [slice(start, end) for start, end in pairwise(accumulate(widths, initial=0))]
