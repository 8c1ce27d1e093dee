"""Metrics with the interface of `evaluate` that need no download."""

import importlib
from typing import TYPE_CHECKING

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.metrics.parsing import score_conllu

if TYPE_CHECKING:
    import evaluate

__all__ = ["load", "score_conllu"]

# A metric's module is imported only when it is asked for, because importing `evaluate` takes seconds.
_METRICS = {
    "chrf": ("sacrebleu", "Chrf"),
    "conll": ("conll", "Conll"),
    "coreference": ("clusters", "Coreference"),
    "glue": ("glue", "Glue"),
    "sacrebleu": ("sacrebleu", "SacreBleu"),
    "squad": ("squad", "Squad"),
    "squad_v2": ("squad", "SquadV2"),
}


def load(name: str, config: str | None = None) -> "evaluate.Metric":
    """Load a metric, as `evaluate.load` does but without a download.

    Args:
        name: "chrf", "conll", "coreference", "glue", "sacrebleu", "squad" or "squad_v2".
        config: For "glue", the task, such as "mrpc".

    Returns:
        A new `evaluate.Metric`.

    Examples:
        >>> metric = hf_reprlearn.metrics.load("conll")
        >>> scores = metric.compute(predictions=[["B-PER", "O", "O"]], references=[["B-PER", "O", "B-LOC"]])
        >>> scores["precision"], scores["recall"]
        (1.0, 0.5)
    """
    if name not in _METRICS:
        raise UserError(f"There is no metric {name!r}. Choose from: {', '.join(_METRICS)}.{suggestion(name, _METRICS)}")
    module, class_name = _METRICS[name]
    return getattr(importlib.import_module(f"{__name__}.{module}"), class_name)(config_name=config, keep_in_memory=True)
