"""How much each class counts in the loss."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.options import convert

WEIGHTS_HELP = "For unbalanced data: balanced, or how much some classes count in the loss, as in spam=5."


def class_weights(
    given: Mapping[Any, Any] | Sequence[str], classes: Sequence[str], labels: Iterable[str | list[str]]
) -> dict[str, float]:
    """Return every class's weight. `labels` are those of the training examples."""
    if not isinstance(given, Mapping) and [item.lower() for item in given] == ["balanced"]:
        return _balanced(classes, labels)
    pairs = given.items() if isinstance(given, Mapping) else (item.rpartition("=")[::2] for item in given)
    weights = dict.fromkeys(classes, 1.0)
    for name, value in ((str(name), value) for name, value in pairs):
        if name not in weights:
            found = f"names {name!r:.60}" if name else f"has {value!r:.60}"
            raise UserError(
                f"--class_weights {found}.{suggestion(name, classes)} Give balanced, or CLASS=WEIGHT for some of "
                f"{', '.join(classes)!s:.300}."
            )
        weights[name] = convert(value, float, f"--class_weights {name}")
        if weights[name] < 0:
            raise UserError(f"--class_weights {name}={value} is negative. Give 0 or more.")
    return weights


def _balanced(classes: Sequence[str], labels: Iterable[str | list[str]]) -> dict[str, float]:
    """Give each class the same total weight. For multi-label data, balance each label's positives and negatives."""
    counts, total, are_sets = Counter[str](), 0, False
    for label in labels:
        are_sets, total = isinstance(label, list), total + 1
        counts.update(label if isinstance(label, list) else [label])
    if are_sets:
        weights = {name: max(total - count, 1) / count for name, count in counts.items()}
    else:
        weights = {name: total / (len(counts) * count) for name, count in counts.items()}
    return dict.fromkeys(classes, 1.0) | weights
