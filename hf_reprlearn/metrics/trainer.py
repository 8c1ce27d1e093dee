"""Scores in the form that `Trainer` asks for."""

from collections.abc import Sequence

from torch import Tensor
from transformers import EvalPrediction

from hf_reprlearn.metrics.tagging import score_tags
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.text.schemes import UNKNOWN_TAG, scheme_of


class TaggingMetrics:
    """A `compute_metrics` for taggers: `precision`, `recall` and `f1` if the labels mark spans, and `accuracy`."""

    def __init__(self, labels: Sequence[str], strict: bool = False) -> None:
        self.names = dict(enumerate(labels)) | {UNKNOWN_INDEX: UNKNOWN_TAG}
        self.spans = scheme_of(labels) is not None
        self.strict = strict

    @staticmethod
    def best_tags(logits: Tensor, labels: Tensor) -> Tensor:
        """A `preprocess_logits_for_metrics` that keeps one number for each token, to save memory."""
        return logits.argmax(-1)

    def __call__(self, prediction: EvalPrediction) -> dict[str, float]:
        predicted = prediction.predictions.argmax(-1) if prediction.predictions.ndim == 3 else prediction.predictions
        is_word = prediction.label_ids != IGNORE_INDEX
        predictions, references = (
            [[self.names[index] for index in row[words].tolist()] for row, words in zip(rows, is_word, strict=True)]
            for rows in (predicted, prediction.label_ids)
        )
        scores = score_tags(predictions, references, strict=self.strict, spans=self.spans)
        return {name: scores[name] for name in ("precision", "recall", "f1", "accuracy") if name in scores}
