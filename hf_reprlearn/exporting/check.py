"""The texts on which an export is compared with its original, and how far the two may differ."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hf_reprlearn.errors import UserError

_TOLERANCE = 2e-3  # of a probability, a log-probability, or an output's share of the largest
_INT8_AGREEMENT, _INT8_DIFFERENCE = 0.8, 0.2

_TEXTS = (
    "Angela Merkel visited Lisbon.",
    "Rain",
    "",
    "The U.S. envoy, Dr. Zoë Okafor, didn't meet the German team in New York on 3 May 2021.",
    "A warm and funny film \N{GRINNING FACE} 北京欢迎你",
    "It was the worst, most incomprehensibly overcomplicated thing that I have ever seen!",
)


def probe_texts(vocabulary: Sequence[str], window: int) -> list[str]:
    """Return six fixed texts, and eight drawn from the model's vocabulary, of which the last exceeds its window."""
    words = [token for token in vocabulary[:5000] if token.isalnum()] or ["a"]
    draws = np.random.default_rng(0)
    made = [" ".join(draws.choice(words, count)) for count in (2, 3, 5, 8, 13, 21, 34, min(window, 2000) + 9)]
    return [*_TEXTS, *made]


def fault_in(report: dict[str, Any], is_int8: bool, int8_limit: float = _INT8_DIFFERENCE) -> str | None:
    """Describe a difference that rounding cannot explain, or return None. An 8-bit model only has to be close."""
    name, limit = ("mean_difference", int8_limit) if is_int8 else ("largest_difference", _TOLERANCE)
    if not report[name] <= limit:
        return f"the {name.replace('_', ' ')} of their outputs is {report[name]:.2g}"
    if not is_int8 and report.get("path_loss", 0) > _TOLERANCE:
        return "it does not find the best path of tags"
    if not is_int8 and report.get("search_loss", 0) > _TOLERANCE:
        return "its search writes other tokens"
    if is_int8 and report.get("same_tags", 1) < _INT8_AGREEMENT:
        return f"only {report['same_tags']:.0%} of their tags are the same"
    return None


def checked(
    compare: Callable[[], dict[str, Any]],
    called: str,
    is_int8: bool,
    subject: str,
    int8_limit: float = _INT8_DIFFERENCE,
) -> dict[str, Any]:
    """Return the report of a comparison that has passed. A refusal names the model as `called`, and the `subject`."""
    way = " Leave --int8 out." if is_int8 else ""
    try:
        report = compare()
    except Exception as error:  # onnxruntime raises nothing narrower
        reason = " ".join(str(error.__cause__ or error).split())[:300]
        raise UserError(f"{called} cannot be exported: its check failed ({reason}).{way}") from error
    if fault := fault_in(report, is_int8, int8_limit):
        raise UserError(f"{called} cannot be exported: {subject} differs from it, in that {fault}.{way}")
    return report
